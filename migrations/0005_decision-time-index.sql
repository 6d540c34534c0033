DROP INDEX "decisions_by_time";--> statement-breakpoint
CREATE INDEX "decisions_by_time" ON "decisions" USING btree ("time" DESC NULLS LAST,"id" DESC NULLS LAST);