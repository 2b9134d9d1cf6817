-- When the limit that an agent is paused at resets, or 0.
ALTER TABLE agents ADD COLUMN resumes_at BIGINT NOT NULL DEFAULT 0;

-- The end of the reply that the agent's model is writing, and how many bytes come before that.
ALTER TABLE agents ADD COLUMN draft TEXT NOT NULL DEFAULT '';
ALTER TABLE agents ADD COLUMN draft_start BIGINT NOT NULL DEFAULT 0;

-- A batch is an agent of a kind other than '', which counts its items. A member has its item's position, from 1.
ALTER TABLE agents ADD COLUMN batch_kind TEXT NOT NULL DEFAULT '';
ALTER TABLE agents ADD COLUMN items_total INTEGER NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN items_done INTEGER NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN items_failed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN winner INTEGER NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN position INTEGER NOT NULL DEFAULT 0;

-- An item is JSON. It has no member until it starts, and keeps the id of one that is deleted.
CREATE TABLE items (
    batch_id  TEXT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    position  INTEGER NOT NULL,
    item      TEXT NOT NULL,
    member_id TEXT NOT NULL,
    state     TEXT NOT NULL,
    heard     BIGINT NOT NULL,
    PRIMARY KEY (batch_id, position)
);
CREATE INDEX items_by_state ON items (batch_id, state, position);
CREATE INDEX agents_listed ON agents (team_id, seq) WHERE position = 0;
