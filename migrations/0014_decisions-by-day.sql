-- No row is read here. The decision logger moves the stored decisions while everything runs.
ALTER TABLE "decisions" RENAME TO "old_decisions";--> statement-breakpoint
ALTER TABLE "decision_head" ADD COLUMN "old_through" timestamp (3) with time zone;--> statement-breakpoint
UPDATE "decision_head" SET "old_through" = 'infinity';--> statement-breakpoint
CREATE TABLE "decision_days" (
	"day" integer PRIMARY KEY NOT NULL,
	"first_position" bigint,
	"last_position" bigint
);
--> statement-breakpoint
CREATE TABLE "decision_names" (
	"id" integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY (sequence name "decision_names_id_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 2147483647 START WITH 1 CACHE 1 CYCLE),
	"key" uuid NOT NULL,
	"field" text NOT NULL,
	"text" text NOT NULL,
	"days" "int4multirange" NOT NULL,
	CONSTRAINT "decision_names_key_unique" UNIQUE("key")
);
--> statement-breakpoint
CREATE TABLE "decision_patterns" (
	"id" integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY (sequence name "decision_patterns_id_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 2147483647 START WITH 1 CACHE 1 CYCLE),
	"names" integer[] NOT NULL,
	"days" "int4multirange" NOT NULL
);
--> statement-breakpoint
CREATE TABLE "decisions" (
	"position" bigint NOT NULL,
	"id" uuid NOT NULL,
	"trace_id" uuid,
	"day" integer NOT NULL,
	"ms" integer NOT NULL,
	"pattern" integer NOT NULL,
	"namespace" integer NOT NULL,
	"bridge" integer NOT NULL,
	"marks" integer NOT NULL,
	"revision" integer,
	"duration_ms" real NOT NULL,
	"call_ms" integer,
	"details" jsonb
) PARTITION BY RANGE ("day");
--> statement-breakpoint
DROP INDEX IF EXISTS "decisions_by_toolset";--> statement-breakpoint
DROP INDEX IF EXISTS "decisions_by_method";--> statement-breakpoint
DROP INDEX IF EXISTS "decisions_by_prompt";--> statement-breakpoint
DROP INDEX IF EXISTS "decisions_by_resource";--> statement-breakpoint
DROP INDEX IF EXISTS "decisions_by_argument";--> statement-breakpoint
DROP INDEX IF EXISTS "decisions_awaiting_result";--> statement-breakpoint
CREATE INDEX "decision_patterns_by_hash" ON "decision_patterns" USING btree (hash_array("names"));--> statement-breakpoint
CREATE INDEX "decision_patterns_by_name" ON "decision_patterns" USING gin ("names") WITH (gin_pending_list_limit=64);--> statement-breakpoint
CREATE INDEX "decisions_in_time" ON "decisions" USING btree ("ms" NULLS FIRST);--> statement-breakpoint
CREATE INDEX "decisions_in_namespace" ON "decisions" USING btree ("namespace","ms");--> statement-breakpoint
CREATE INDEX "decisions_in_pattern" ON "decisions" USING btree ("pattern","ms");--> statement-breakpoint
CREATE INDEX "decisions_in_order" ON "decisions" USING btree (("position" >> 8));--> statement-breakpoint
CREATE INDEX "decisions_with_details" ON "decisions" USING gin ("details" jsonb_path_ops) WITH (gin_pending_list_limit=64) WHERE "decisions"."details" is not null;--> statement-breakpoint
-- Room on each page, so that noting another day touches no index.
ALTER TABLE "decision_names" SET (fillfactor = 85);--> statement-breakpoint
ALTER TABLE "decision_patterns" SET (fillfactor = 85);--> statement-breakpoint
-- Asks only the days that may hold these positions. A query could learn them only after it had planned every day.
CREATE FUNCTION decisions_between(after bigint, through bigint) RETURNS SETOF decisions
LANGUAGE plpgsql STABLE STRICT ROWS 100 AS $$
DECLARE
	held integer;
BEGIN
	FOR held IN SELECT day FROM decision_days WHERE last_position > after AND first_position <= through AND after < through LOOP
		RETURN QUERY EXECUTE 'SELECT * FROM decisions WHERE day = $1 AND position >> 8 BETWEEN $2 >> 8 AND $3 >> 8
			AND position > $2 AND position <= $3' USING held, after, through;
	END LOOP;
END $$;
