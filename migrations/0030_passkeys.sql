ALTER TABLE workspaces ADD COLUMN require_passkey BOOLEAN NOT NULL DEFAULT FALSE;

CREATE TABLE passkeys (
    id            TEXT PRIMARY KEY,
    user_id       TEXT NOT NULL REFERENCES users (id),
    name          TEXT NOT NULL,
    host          TEXT NOT NULL,
    credential_id TEXT NOT NULL UNIQUE,
    public_key    {bytes} NOT NULL,
    transports    TEXT NOT NULL,
    sign_count    BIGINT NOT NULL,
    confirmed     BOOLEAN NOT NULL,
    created_at    {time} NOT NULL,
    used_at       {time}
);
CREATE INDEX passkeys_by_user ON passkeys (user_id);

-- What a user's browser was asked to sign. A sign-in's challenge is stored only once it has been answered.
CREATE TABLE passkey_challenges (
    user_id    TEXT NOT NULL REFERENCES users (id),
    kind       TEXT NOT NULL,
    digest     TEXT NOT NULL,
    content    {bytes} NOT NULL,
    expires_at {time} NOT NULL,
    PRIMARY KEY (user_id, kind, digest)
);
