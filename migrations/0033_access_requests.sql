-- Who decides requests for access to the connection, and for how long. Empty is the default.
ALTER TABLE connections ADD COLUMN requests TEXT NOT NULL DEFAULT '{}';

-- What a card that is a request for access asks for, and what came of it. NULL for a parked call.
ALTER TABLE approvals ADD COLUMN access_request TEXT;

-- How long the approver grants a request for, in nanoseconds.
ALTER TABLE approval_votes ADD COLUMN length BIGINT NOT NULL DEFAULT 0;
