-- When the limit that an agent is paused at resets, or 0.
ALTER TABLE agents ADD COLUMN resumes_at BIGINT NOT NULL DEFAULT 0;

-- The end of the reply that the agent's model is writing, and how many bytes come before that.
ALTER TABLE agents ADD COLUMN draft TEXT NOT NULL DEFAULT '';
ALTER TABLE agents ADD COLUMN draft_start BIGINT NOT NULL DEFAULT 0;
