CREATE TABLE providers (
    workspace_id TEXT PRIMARY KEY REFERENCES workspaces (id),
    base_url     TEXT NOT NULL,
    model        TEXT NOT NULL,
    max_tools    INTEGER NOT NULL,
    by_operator  BOOLEAN NOT NULL,
    sealed_key   {bytes}
);

-- A working chat is leased to the runner that is making its turn. A waiting one names its card.
CREATE TABLE chats (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id),
    user_id      TEXT NOT NULL REFERENCES users (id),
    sealed_title {bytes} NOT NULL,
    state        TEXT NOT NULL,
    runner       TEXT NOT NULL,
    card_ref     TEXT NOT NULL,
    stopping     BOOLEAN NOT NULL,
    sealed_draft {bytes},
    updated_at   {time} NOT NULL
);
CREATE INDEX chats_user ON chats (workspace_id, user_id, updated_at);
CREATE INDEX chats_busy ON chats (state) WHERE state <> 'idle';

CREATE TABLE chat_messages (
    id      {serial},
    chat_id TEXT NOT NULL REFERENCES chats (id) ON DELETE CASCADE,
    sealed  {bytes} NOT NULL
);
CREATE INDEX chat_messages_chat ON chat_messages (chat_id, id);
