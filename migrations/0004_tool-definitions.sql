CREATE TABLE "tool_definitions" (
	"digest" text PRIMARY KEY NOT NULL,
	"json" text NOT NULL
);
--> statement-breakpoint
CREATE TRIGGER "append_only" BEFORE UPDATE OR DELETE OR TRUNCATE ON "tool_definitions" EXECUTE FUNCTION refuse_rewrite();
