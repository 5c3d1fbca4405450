ALTER TABLE providers ADD COLUMN max_tool_bytes INTEGER NOT NULL DEFAULT 32768;
-- A JSON object of further fields for each request to the model, or empty.
ALTER TABLE providers ADD COLUMN extra TEXT NOT NULL DEFAULT '';
