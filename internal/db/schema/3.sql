-- The agent has no file, shell or MCP tool, and holds no text from one that has, so its web calls need no approval.
ALTER TABLE agents ADD COLUMN web_only BOOLEAN NOT NULL DEFAULT FALSE;

-- The team's cost leaves out steps on a model of unknown price.
ALTER TABLE teams ADD COLUMN unpriced BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE teams SET unpriced = TRUE WHERE id IN (SELECT team_id FROM agents WHERE steps > 0 AND cost_usd IS NULL);

ALTER TABLE approvals ADD COLUMN preview TEXT NOT NULL DEFAULT '';
ALTER TABLE approvals ADD COLUMN needs_person BOOLEAN NOT NULL DEFAULT FALSE;

-- What an answer to the leader delivers, as JSON, until its process has written that answer.
CREATE TABLE deliveries (
    id      TEXT PRIMARY KEY,
    owner   TEXT NOT NULL,
    user_id TEXT NOT NULL,
    content TEXT NOT NULL
);
