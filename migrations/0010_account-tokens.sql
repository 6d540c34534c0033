CREATE TABLE "account_tokens" (
	"id" uuid PRIMARY KEY NOT NULL,
	"namespace" text NOT NULL,
	"name" text NOT NULL,
	"state" text NOT NULL,
	"since" timestamp with time zone DEFAULT now() NOT NULL,
	"key_id" text,
	"sealed" text,
	"version" integer DEFAULT 0 NOT NULL,
	"claimed_until" timestamp with time zone DEFAULT 'epoch' NOT NULL
);
--> statement-breakpoint
CREATE INDEX "account_tokens_by_state" ON "account_tokens" USING btree ("state","namespace","name");