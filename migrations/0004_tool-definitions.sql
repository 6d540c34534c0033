CREATE TABLE "tool_definitions" (
	"digest" text PRIMARY KEY NOT NULL,
	"json" text NOT NULL
);
