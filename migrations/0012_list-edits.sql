CREATE TABLE "team_moves" (
	"team" text NOT NULL,
	"revision" bigint NOT NULL,
	"time" timestamp (3) with time zone NOT NULL,
	"joined" text[] NOT NULL,
	"departed" text[] NOT NULL,
	CONSTRAINT "team_moves_team_revision_pk" PRIMARY KEY("team","revision")
);
--> statement-breakpoint
ALTER TABLE "changes" ADD COLUMN "edits" jsonb;--> statement-breakpoint
CREATE FUNCTION team_move(before jsonb, after jsonb) RETURNS TABLE (joined text[], departed text[]) LANGUAGE sql IMMUTABLE AS $$
	SELECT coalesce(array_agg(member) FILTER (WHERE stays), '{}'), coalesce(array_agg(member) FILTER (WHERE NOT stays), '{}')
	FROM (
		SELECT member, bool_or(later) AS stays FROM (
			SELECT jsonb_array_elements_text(before #> '{spec,members}'), false
			UNION ALL SELECT jsonb_array_elements_text(after #> '{spec,members}'), true
		) listed(member, later)
		GROUP BY member HAVING bool_or(later) = bool_and(later)
	) moved
	HAVING count(*) > 0
$$;
--> statement-breakpoint
-- On objects, whose bodies are always whole, and so that a replica of the release before fills it too.
CREATE FUNCTION record_team_move() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO team_moves SELECT coalesce(NEW.name, OLD.name), revision, time, joined, departed
	FROM head, team_move(OLD.body, NEW.body);
	RETURN NULL;
END $$;
--> statement-breakpoint
CREATE TRIGGER "team_written" AFTER INSERT OR UPDATE ON "objects" FOR EACH ROW WHEN (NEW.kind = 'Team') EXECUTE FUNCTION record_team_move();
--> statement-breakpoint
CREATE TRIGGER "team_deleted" AFTER DELETE ON "objects" FOR EACH ROW WHEN (OLD.kind = 'Team') EXECUTE FUNCTION record_team_move();
--> statement-breakpoint
INSERT INTO team_moves SELECT name, revision, time, joined, departed
FROM changes JOIN revisions ON number = revision, team_move(before, after) WHERE kind = 'Team';
--> statement-breakpoint
CREATE TRIGGER "append_only" BEFORE UPDATE OR DELETE OR TRUNCATE ON "team_moves" EXECUTE FUNCTION refuse_rewrite();
--> statement-breakpoint
-- A replica of the release before takes an edited list for empty. That only refuses calls, unless it stores what it read.
CREATE FUNCTION refuse_abridged() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	RAISE EXCEPTION 'this replica cannot read % % whole; upgrade Toolplane', NEW.kind, NEW.name;
END $$;
--> statement-breakpoint
CREATE TRIGGER "from_whole_versions" BEFORE INSERT ON "changes" FOR EACH ROW
WHEN (NEW.edits IS NULL AND coalesce(NEW.before #> '{spec,abridged}', NEW.after #> '{spec,abridged}') IS NOT NULL)
EXECUTE FUNCTION refuse_abridged();
