ALTER TABLE rules ADD COLUMN passkey BOOLEAN NOT NULL DEFAULT FALSE;

-- The ref of the admin event that holds the assertion, or empty.
ALTER TABLE approval_votes ADD COLUMN signature TEXT NOT NULL DEFAULT '';

-- The card has its approvals, and the read that must come before its run has failed.
ALTER TABLE approvals ADD COLUMN unchecked BOOLEAN NOT NULL DEFAULT FALSE;

-- The address of whoever paused the client, or empty.
ALTER TABLE grants ADD COLUMN paused_by TEXT NOT NULL DEFAULT '';
