-- Waits for replicas that are storing decisions. They rolled each batch up themselves, and their statement names
-- "whole_route": once that is gone they leave batches to newer replicas, and nothing is counted twice.
LOCK TABLE "decision_head";--> statement-breakpoint
CREATE TABLE "decision_agent_uses" (
	"key" uuid PRIMARY KEY NOT NULL,
	"caller" text NOT NULL,
	"groups" text[] NOT NULL,
	"last" timestamp (3) with time zone NOT NULL,
	"agent" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "decision_rollup" (
	"only" boolean PRIMARY KEY DEFAULT true NOT NULL,
	"position" bigint NOT NULL
);
--> statement-breakpoint
DROP INDEX "decision_uses_by_agent";--> statement-breakpoint
DROP INDEX "decisions_by_time";--> statement-breakpoint
CREATE INDEX "decision_agent_uses_by_agent" ON "decision_agent_uses" USING btree ("agent");--> statement-breakpoint
CREATE INDEX "decisions_by_time" ON "decisions" USING btree ("time" NULLS FIRST,"id" NULLS FIRST);--> statement-breakpoint
ALTER TABLE "decision_uses" DROP COLUMN "whole_route";--> statement-breakpoint
ALTER TABLE "decision_uses" SET (fillfactor = 70);--> statement-breakpoint
ALTER TABLE "decision_agent_uses" SET (fillfactor = 70);--> statement-breakpoint
INSERT INTO "decision_rollup" ("position") SELECT coalesce(max("position"), 0) FROM "decision_head";--> statement-breakpoint
INSERT INTO "decision_agent_uses" ("key", "agent", "caller", "groups", "last")
SELECT encode(substr(sha256(convert_to(row("agent", "caller", "groups")::text, 'utf8')), 1, 16), 'hex')::uuid,
	"agent", "caller", "groups", max("last")
FROM "decision_uses" WHERE octet_length("agent") <= 2400 GROUP BY "agent", "caller", "groups";
