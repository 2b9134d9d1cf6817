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
