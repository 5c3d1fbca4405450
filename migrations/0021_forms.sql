-- A form that was sent, so that it acts once. Its answer is encrypted with a key that only the form holds.
CREATE TABLE form_submissions (
    id         TEXT PRIMARY KEY,
    sender     TEXT NOT NULL,
    sent_at    {time} NOT NULL,
    ended_at   {time},
    expires_at {time} NOT NULL,
    answer     {bytes}
);
CREATE INDEX form_answers ON form_submissions (sender, sent_at) WHERE answer IS NOT NULL;

-- A form that was sent after its session had ended. It is encrypted with a key that only the browser's address holds.
CREATE TABLE unsent_forms (
    id      TEXT PRIMARY KEY,
    user_id TEXT NOT NULL,
    kept_at {time} NOT NULL,
    form    {bytes} NOT NULL
);
CREATE INDEX unsent_forms_by_user ON unsent_forms (user_id, kept_at);
