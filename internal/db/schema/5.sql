-- A total that many agents add to is spread over rows called stripes, so that their steps do not wait for one row's lock.

-- What a user has spent on one model in one UTC day, such as 2026-07-01. Earlier formats kept no model, so theirs is ''.
CREATE TABLE daily_spend (
    user_id TEXT NOT NULL,
    day     TEXT NOT NULL,
    model   TEXT NOT NULL,
    stripe  INTEGER NOT NULL,
    tokens  BIGINT NOT NULL,
    usd     DOUBLE PRECISION NOT NULL,
    -- Some of the tokens had no known price, and are left out of usd.
    unpriced BOOLEAN NOT NULL,
    PRIMARY KEY (user_id, day, model, stripe)
);

-- From now on, every account in spend is a tree of agents.
INSERT INTO daily_spend (user_id, day, model, stripe, tokens, usd, unpriced)
SELECT substr(account, 12), substr(account, 1, 10), '', 0, tokens, usd, FALSE FROM spend
WHERE account LIKE '____-__-__ %' AND NOT EXISTS (SELECT 1 FROM agents WHERE id = account);
DELETE FROM spend WHERE account LIKE '____-__-__ %' AND NOT EXISTS (SELECT 1 FROM agents WHERE id = account);

-- A team has no row here until one of its steps has a known price.
CREATE TABLE team_costs (
    team_id TEXT NOT NULL REFERENCES teams ON DELETE CASCADE,
    stripe  INTEGER NOT NULL,
    usd     DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (team_id, stripe)
);
INSERT INTO team_costs (team_id, stripe, usd) SELECT id, 0, cost_usd FROM teams WHERE cost_usd IS NOT NULL;
ALTER TABLE teams DROP COLUMN cost_usd;

-- How long processes have run the agent in the turns that have ended, when the last turn began, and when it last stored a step.
ALTER TABLE agents ADD COLUMN worked_ms BIGINT NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN claimed_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN stepped_at BIGINT NOT NULL DEFAULT 0;

-- Earlier formats kept no such time. The estimate is the time since creation, but at most a minute for each model call.
UPDATE agents SET claimed_at = touched_at, stepped_at = touched_at, worked_ms = CASE
    WHEN touched_at < created_at THEN 0
    WHEN touched_at - created_at < steps * 60000 THEN touched_at - created_at
    ELSE steps * 60000 END;

-- The key of the agent's lane (see db.Lane). A lane's turns are read in the order in which they are due, and tree by tree.
ALTER TABLE agents ADD COLUMN lane BIGINT NOT NULL DEFAULT 0;
DROP INDEX agents_due;
CREATE INDEX agents_due ON agents (workspace, lane, run_at, seq) WHERE run_at > 0;
CREATE INDEX agents_due_by_tree ON agents (workspace, lane, root_id, run_at, seq) WHERE run_at > 0;

-- The run whose failure a person has dismissed.
ALTER TABLE agents ADD COLUMN dismissed_run INTEGER NOT NULL DEFAULT 0;
CREATE INDEX agents_failed ON agents (user_id, seq) WHERE status = 'failed' AND named AND parent_id = '' AND dismissed_run < run;

-- The run after which the agent's worktree was found to hold no unmerged work of its own, or -1.
ALTER TABLE agents ADD COLUMN settled_run INTEGER NOT NULL DEFAULT -1;
CREATE INDEX agents_unsettled ON agents (user_id, seq) WHERE finished AND position = 0 AND worktree = id AND settled_run <> run;

-- What the dashboard's pages look up: agents that ran again, questions to the leader, a team's messages, and the answers behind grants.
CREATE INDEX agents_woken ON agents (team_id) WHERE run > 1 AND position = 0;
CREATE INDEX messages_asked ON messages (user_id) WHERE awaited AND recipient_id = '';
CREATE INDEX messages_written ON messages (team_id, id) WHERE kind IN ('order', 'chat');
CREATE INDEX approvals_always ON approvals (team_id) WHERE decision = 'always';

-- The response of a run, once a later run has replaced it in products.
CREATE TABLE answers (
    agent_id TEXT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    run      INTEGER NOT NULL,
    ended_at BIGINT NOT NULL,
    response TEXT NOT NULL,
    PRIMARY KEY (agent_id, run)
);

-- The browsers that are signed in to the dashboard. The id is a hash of the cookie.
CREATE TABLE sign_ins (
    seq        SERIAL KEY,
    id         TEXT NOT NULL UNIQUE,
    user_id    TEXT NOT NULL,
    proof      TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
