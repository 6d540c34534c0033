CREATE TABLE "decision_counts" (
	"scope" text NOT NULL,
	"seconds" integer NOT NULL,
	"start" timestamp (3) with time zone NOT NULL,
	"allowed" bigint NOT NULL,
	"refused" bigint NOT NULL,
	CONSTRAINT "decision_counts_scope_seconds_start_pk" PRIMARY KEY("scope","seconds","start")
);
--> statement-breakpoint
CREATE TABLE "decision_gaps" (
	"id" uuid PRIMARY KEY NOT NULL,
	"position" bigint DEFAULT 0 NOT NULL,
	"bridge" text NOT NULL,
	"count" bigint NOT NULL,
	"from" timestamp (3) with time zone NOT NULL,
	"to" timestamp (3) with time zone NOT NULL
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
CREATE TABLE "decisions" (
	"id" uuid PRIMARY KEY NOT NULL,
	"time" timestamp (3) with time zone NOT NULL,
	"position" bigint DEFAULT 0 NOT NULL,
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
CREATE TABLE "mentions" (
	"term" text NOT NULL,
	"kind" text NOT NULL,
	"namespace" text NOT NULL,
	"name" text NOT NULL,
	CONSTRAINT "mentions_term_kind_namespace_name_pk" PRIMARY KEY("term","kind","namespace","name")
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
	"reason" text,
	"traceparent" text,
	"namespaces" text[] DEFAULT '{}' NOT NULL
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
CREATE TABLE "tool_definitions" (
	"digest" text PRIMARY KEY NOT NULL,
	"json" text NOT NULL
);
--> statement-breakpoint
CREATE INDEX "decision_counts_by_start" ON "decision_counts" USING btree ("start");--> statement-breakpoint
CREATE INDEX "decision_gaps_by_end" ON "decision_gaps" USING btree ("to");--> statement-breakpoint
CREATE INDEX "decision_gaps_by_position" ON "decision_gaps" USING btree ("position");--> statement-breakpoint
CREATE INDEX "decision_uses_by_route" ON "decision_uses" USING btree ("route");--> statement-breakpoint
CREATE INDEX "decision_uses_by_agent" ON "decision_uses" USING btree (hashtext("agent")) WHERE hashtext("decision_uses"."agent") is not null;--> statement-breakpoint
CREATE INDEX "decisions_by_time" ON "decisions" USING btree ("time" DESC NULLS LAST,"id" DESC NULLS LAST);--> statement-breakpoint
CREATE INDEX "decisions_by_position" ON "decisions" USING btree ("position");--> statement-breakpoint
CREATE INDEX "decisions_by_caller" ON "decisions" USING btree (hashtext("caller"),"time",hashtext(split_part("route", '/', 1)),hashtext("route"),hashtext("agent"),hashtext("tool"),"allowed");--> statement-breakpoint
CREATE INDEX "decisions_by_route" ON "decisions" USING btree (hashtext("route"),"time",hashtext("caller"),hashtext("agent"),hashtext("tool"),"allowed");--> statement-breakpoint
CREATE INDEX "decisions_by_namespace" ON "decisions" USING btree (hashtext(split_part("route", '/', 1)),"time",hashtext("caller"),hashtext("agent"),hashtext("tool"),"allowed");--> statement-breakpoint
CREATE INDEX "decisions_by_agent" ON "decisions" USING btree (hashtext("agent"),"time",hashtext(split_part("route", '/', 1)),hashtext("route"),hashtext("caller"),hashtext("tool"),"allowed") WHERE hashtext("decisions"."agent") is not null;--> statement-breakpoint
CREATE INDEX "decisions_by_tool" ON "decisions" USING btree (hashtext("tool"),"time",hashtext(split_part("route", '/', 1)),hashtext("route"),hashtext("caller"),hashtext("agent"),"allowed") WHERE hashtext("decisions"."tool") is not null;--> statement-breakpoint
CREATE INDEX "decisions_refused" ON "decisions" USING btree ("time",hashtext(split_part("route", '/', 1)),hashtext("route"),hashtext("caller"),hashtext("agent"),hashtext("tool")) WHERE not "decisions"."allowed";--> statement-breakpoint
CREATE INDEX "changes_by_object" ON "changes" USING btree ("kind","namespace","name","revision");--> statement-breakpoint
CREATE INDEX "changes_by_namespace" ON "changes" USING btree ("namespace","revision","position");--> statement-breakpoint
CREATE INDEX "changes_by_actor" ON "changes" USING btree ("actor","revision","position");--> statement-breakpoint
CREATE INDEX "revisions_by_time" ON "revisions" USING btree ("time","number");