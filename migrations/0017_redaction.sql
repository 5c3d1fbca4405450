-- What is hidden from agents in all that the connection's tools return, as a JSON list.
ALTER TABLE connections ADD COLUMN redact TEXT NOT NULL DEFAULT '[]';
