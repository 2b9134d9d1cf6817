-- The agent has no file, shell or MCP tool, and holds no text from one that has, so its web calls need no approval.
ALTER TABLE agents ADD COLUMN web_only BOOLEAN NOT NULL DEFAULT FALSE;

-- The team's cost leaves out steps on a model of unknown price.
ALTER TABLE teams ADD COLUMN unpriced BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE teams SET unpriced = TRUE WHERE id IN (SELECT team_id FROM agents WHERE steps > 0 AND cost_usd IS NULL);

-- How many of the agent's steps its cost leaves out, for the same reason.
ALTER TABLE agents ADD COLUMN unpriced_steps BIGINT NOT NULL DEFAULT 0;
UPDATE agents SET unpriced_steps = steps WHERE cost_usd IS NULL;

ALTER TABLE approvals ADD COLUMN preview TEXT NOT NULL DEFAULT '';
ALTER TABLE approvals ADD COLUMN needs_person BOOLEAN NOT NULL DEFAULT FALSE;

-- A request that lifts the last guard becomes a person's to answer. Grants for such calls end, as the leader may have given them.
UPDATE approvals SET needs_person = TRUE, permit = substr(permit, 1, length(permit) - 1) || ',"last_guard":true}'
WHERE decision = '' AND (permit LIKE '%"unsandboxed":true%' OR reason LIKE '% may hold secrets' OR reason LIKE '% is a protected path');
DELETE FROM grants WHERE permit LIKE '%"unsandboxed":true%' OR permit IN (
    SELECT permit FROM approvals WHERE reason LIKE '% may hold secrets' OR reason LIKE '% is a protected path');
UPDATE approvals SET decision = 'allow' WHERE decision = 'always' AND reason LIKE '% is a protected path';

-- What an answer to the leader delivers of one agent, as JSON, until its process has written that answer.
CREATE TABLE deliveries (
    answer_id TEXT NOT NULL,
    agent_id  TEXT NOT NULL,
    owner     TEXT NOT NULL,
    user_id   TEXT NOT NULL,
    team_id   TEXT NOT NULL,
    content   TEXT NOT NULL,
    PRIMARY KEY (answer_id, agent_id)
);
