CREATE TABLE "write_keys" (
	"actor" text NOT NULL,
	"key" text NOT NULL,
	"digest" text NOT NULL,
	"revision" bigint NOT NULL,
	CONSTRAINT "write_keys_actor_key_pk" PRIMARY KEY("actor","key")
);
