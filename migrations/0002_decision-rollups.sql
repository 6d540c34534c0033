CREATE TABLE "decision_counts" (
	"scope" text NOT NULL,
	"seconds" integer NOT NULL,
	"start" timestamp (3) with time zone NOT NULL,
	"allowed" bigint NOT NULL,
	"refused" bigint NOT NULL,
	CONSTRAINT "decision_counts_scope_seconds_start_pk" PRIMARY KEY("scope","seconds","start")
);
--> statement-breakpoint
CREATE TABLE "decision_head" (
	"only" boolean PRIMARY KEY DEFAULT true NOT NULL,
	"position" bigint DEFAULT 0 NOT NULL,
	"trimmed_before" timestamp (3) with time zone
);
--> statement-breakpoint
CREATE TABLE "decision_subjects" (
	"subject" text PRIMARY KEY NOT NULL,
	"hour" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "decision_uses" (
	"key" uuid PRIMARY KEY NOT NULL,
	"route" text NOT NULL,
	"caller" text NOT NULL,
	"groups" text[] NOT NULL,
	"agent" text,
	"tool" text,
	"whole_route" boolean NOT NULL,
	"last" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
ALTER TABLE "decision_gaps" ADD COLUMN "position" bigint DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "decisions" ADD COLUMN "position" bigint DEFAULT 0 NOT NULL;--> statement-breakpoint
CREATE INDEX "decision_counts_by_start" ON "decision_counts" USING btree ("start");--> statement-breakpoint
CREATE INDEX "decision_uses_by_route" ON "decision_uses" USING btree ("route");--> statement-breakpoint
CREATE INDEX "decision_uses_by_agent" ON "decision_uses" USING btree (hashtext("agent")) WHERE hashtext("decision_uses"."agent") is not null;--> statement-breakpoint
CREATE INDEX "decision_gaps_by_end" ON "decision_gaps" USING btree ("to");--> statement-breakpoint
CREATE INDEX "decision_gaps_by_position" ON "decision_gaps" USING btree ("position");--> statement-breakpoint
CREATE INDEX "decisions_by_position" ON "decisions" USING btree ("position");--> statement-breakpoint
CREATE INDEX "decisions_by_caller" ON "decisions" USING btree (hashtext("caller"),"time",hashtext(split_part("route", '/', 1)),hashtext("route"),hashtext("agent"),hashtext("tool"),"allowed");--> statement-breakpoint
CREATE INDEX "decisions_by_route" ON "decisions" USING btree (hashtext("route"),"time",hashtext("caller"),hashtext("agent"),hashtext("tool"),"allowed");--> statement-breakpoint
CREATE INDEX "decisions_by_namespace" ON "decisions" USING btree (hashtext(split_part("route", '/', 1)),"time",hashtext("caller"),hashtext("agent"),hashtext("tool"),"allowed");--> statement-breakpoint
CREATE INDEX "decisions_by_agent" ON "decisions" USING btree (hashtext("agent"),"time",hashtext(split_part("route", '/', 1)),hashtext("route"),hashtext("caller"),hashtext("tool"),"allowed") WHERE hashtext("decisions"."agent") is not null;--> statement-breakpoint
CREATE INDEX "decisions_by_tool" ON "decisions" USING btree (hashtext("tool"),"time",hashtext(split_part("route", '/', 1)),hashtext("route"),hashtext("caller"),hashtext("agent"),"allowed") WHERE hashtext("decisions"."tool") is not null;--> statement-breakpoint
CREATE INDEX "decisions_refused" ON "decisions" USING btree ("time",hashtext(split_part("route", '/', 1)),hashtext("route"),hashtext("caller"),hashtext("agent"),hashtext("tool")) WHERE not "decisions"."allowed";