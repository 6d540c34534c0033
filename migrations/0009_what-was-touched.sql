CREATE TYPE "public"."result_outcome" AS ENUM('succeeded', 'failed', 'incomplete');--> statement-breakpoint
CREATE TABLE "call_results" (
	"id" uuid PRIMARY KEY NOT NULL,
	"stored_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"outcome" "result_outcome" NOT NULL,
	"call_ms" integer NOT NULL
);
--> statement-breakpoint
ALTER TABLE "decisions" ADD COLUMN "prompt" text;--> statement-breakpoint
ALTER TABLE "decisions" ADD COLUMN "resource" text;--> statement-breakpoint
ALTER TABLE "decisions" ADD COLUMN "arguments" jsonb;--> statement-breakpoint
ALTER TABLE "decisions" ADD COLUMN "break_glass" text;--> statement-breakpoint
ALTER TABLE "decisions" ADD COLUMN "awaits_result" boolean;--> statement-breakpoint
CREATE INDEX "call_results_by_age" ON "call_results" USING btree ("stored_at");--> statement-breakpoint
CREATE INDEX "call_results_unsuccessful" ON "call_results" USING btree ("outcome") WHERE "call_results"."outcome" <> 'succeeded';--> statement-breakpoint
CREATE INDEX "decisions_by_method" ON "decisions" USING btree (hashtext("method"),"time",hashtext(split_part("route", '/', 1))) WHERE "decisions"."method" <> 'tools/call';--> statement-breakpoint
CREATE INDEX "decisions_by_prompt" ON "decisions" USING btree (hashtext("prompt"),"time",hashtext(split_part("route", '/', 1))) WHERE hashtext("decisions"."prompt") is not null;--> statement-breakpoint
CREATE INDEX "decisions_by_resource" ON "decisions" USING btree (hashtext("resource"),"time",hashtext(split_part("route", '/', 1))) WHERE hashtext("decisions"."resource") is not null;--> statement-breakpoint
CREATE INDEX "decisions_by_argument" ON "decisions" USING gin ("arguments" jsonb_path_ops) WHERE "decisions"."arguments" is not null;--> statement-breakpoint
CREATE INDEX "decisions_awaiting_result" ON "decisions" USING btree ("time",hashtext(split_part("route", '/', 1))) WHERE "decisions"."awaits_result";