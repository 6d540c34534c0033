CREATE TABLE "mentions" (
	"term" text NOT NULL,
	"kind" text NOT NULL,
	"namespace" text NOT NULL,
	"name" text NOT NULL,
	CONSTRAINT "mentions_term_kind_namespace_name_pk" PRIMARY KEY("term","kind","namespace","name")
);
--> statement-breakpoint
ALTER TABLE "revisions" ADD COLUMN "namespaces" text[] DEFAULT '{}' NOT NULL;--> statement-breakpoint
CREATE INDEX "changes_by_namespace" ON "changes" USING btree ("namespace","revision","position");--> statement-breakpoint
CREATE INDEX "changes_by_actor" ON "changes" USING btree ("actor","revision","position");