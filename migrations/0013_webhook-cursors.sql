CREATE TABLE "webhook_cursors" (
	"webhook" text NOT NULL,
	"topic" text NOT NULL,
	"position" bigint NOT NULL,
	"revision_id" uuid,
	"part" integer DEFAULT 0 NOT NULL,
	"time" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"claim" uuid DEFAULT gen_random_uuid() NOT NULL,
	"wanted" boolean DEFAULT true NOT NULL,
	"problem" text,
	"missed" bigint DEFAULT 0 NOT NULL,
	CONSTRAINT "webhook_cursors_webhook_topic_pk" PRIMARY KEY("webhook","topic")
);
