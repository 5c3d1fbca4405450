-- The ref of the chat's last read of untrusted content, once a purge has removed that call's row.
ALTER TABLE chats ADD COLUMN untrusted_ref TEXT NOT NULL DEFAULT '';
