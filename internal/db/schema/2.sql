-- The remedy for a paused agent is data (see package remedy). Format 1 had its wording at the end of the error.
ALTER TABLE agents ADD COLUMN remedy TEXT NOT NULL DEFAULT '';

WITH wordings (code, wording) AS (VALUES
    ('resume', ' Nothing is lost: a direct message from the leader resumes it.'),
    ('renew_budget', ' Nothing is lost: a direct message from the leader grants it afresh.'),
    ('raise_daily_limit', ' Nothing is lost: after that, or after midnight UTC, a direct message from the leader resumes it.'),
    ('add_credit', 'Nothing is lost: add credit, and a direct message from the leader resumes it.'),
    ('await_outage_end', 'Nothing is lost: it tries again every minute, or at once on a direct message from the leader.')
)
UPDATE agents SET remedy = code, error = substr(error, 1, length(error) - length(wording))
FROM wordings WHERE status = 'paused' AND error LIKE '%' || wording;
