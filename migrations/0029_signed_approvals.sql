ALTER TABLE rules ADD COLUMN passkey BOOLEAN NOT NULL DEFAULT FALSE;

-- The ref of the admin event that holds the assertion, or empty.
ALTER TABLE approval_votes ADD COLUMN signature TEXT NOT NULL DEFAULT '';

-- The card has its approvals, and the read that must come before its run has failed.
ALTER TABLE approvals ADD COLUMN unchecked BOOLEAN NOT NULL DEFAULT FALSE;

-- The card has lost its approvals to a change in what it would do.
ALTER TABLE approvals ADD COLUMN reopened BOOLEAN NOT NULL DEFAULT FALSE;

-- The card was the odd one in its group when others of that group were approved.
ALTER TABLE approvals ADD COLUMN odd BOOLEAN NOT NULL DEFAULT FALSE;

-- A person had rejected exactly this call within the day before it parked.
ALTER TABLE approvals ADD COLUMN rejected_before BOOLEAN NOT NULL DEFAULT FALSE;

-- Of the arguments alone, so that a repeat finds its card after the tool has changed or gone.
ALTER TABLE approvals ADD COLUMN arguments_digest TEXT NOT NULL DEFAULT '';

-- The address of whoever paused the client, or empty.
ALTER TABLE grants ADD COLUMN paused_by TEXT NOT NULL DEFAULT '';
