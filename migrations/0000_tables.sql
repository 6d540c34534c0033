CREATE TABLE "decision_gaps" (
	"id" uuid PRIMARY KEY NOT NULL,
	"bridge" text NOT NULL,
	"count" bigint NOT NULL,
	"from" timestamp (3) with time zone NOT NULL,
	"to" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "decisions" (
	"id" uuid PRIMARY KEY NOT NULL,
	"time" timestamp (3) with time zone NOT NULL,
	"bridge" text NOT NULL,
	"caller" text,
	"display_name" text,
	"agent" text,
	"route" text,
	"method" text,
	"tool" text,
	"allowed" boolean NOT NULL,
	"reason" text NOT NULL,
	"groups" text[] NOT NULL,
	"revision" bigint,
	"duration_ms" real NOT NULL,
	"trace_id" text
);
--> statement-breakpoint
CREATE TABLE "changes" (
	"revision" bigint NOT NULL,
	"position" integer NOT NULL,
	"kind" text NOT NULL,
	"namespace" text NOT NULL,
	"name" text NOT NULL,
	"actor" text,
	"before" jsonb,
	"after" jsonb,
	CONSTRAINT "changes_revision_position_pk" PRIMARY KEY("revision","position")
);
--> statement-breakpoint
CREATE TABLE "head" (
	"only" boolean PRIMARY KEY DEFAULT true NOT NULL,
	"installation" uuid DEFAULT gen_random_uuid() NOT NULL,
	"revision" bigint DEFAULT 0 NOT NULL,
	"revision_id" uuid DEFAULT gen_random_uuid() NOT NULL,
	"time" timestamp (3) with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "objects" (
	"kind" text NOT NULL,
	"namespace" text NOT NULL,
	"name" text NOT NULL,
	"body" jsonb NOT NULL,
	CONSTRAINT "objects_kind_namespace_name_pk" PRIMARY KEY("kind","namespace","name")
);
--> statement-breakpoint
CREATE TABLE "revisions" (
	"number" bigint PRIMARY KEY NOT NULL,
	"id" uuid NOT NULL,
	"parent_id" uuid NOT NULL,
	"time" timestamp (3) with time zone NOT NULL,
	"actor" text NOT NULL,
	"reason" text
);
--> statement-breakpoint
CREATE TABLE "leases" (
	"name" text PRIMARY KEY NOT NULL,
	"holder" text NOT NULL,
	"epoch" integer NOT NULL,
	"expires_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "probes" (
	"target" text PRIMARY KEY NOT NULL,
	"reason" text NOT NULL,
	"message" text NOT NULL
);
--> statement-breakpoint
CREATE INDEX "decisions_by_time" ON "decisions" USING btree ("time","id");--> statement-breakpoint
CREATE INDEX "changes_by_object" ON "changes" USING btree ("kind","namespace","name","revision");--> statement-breakpoint
CREATE INDEX "revisions_by_time" ON "revisions" USING btree ("time","number");