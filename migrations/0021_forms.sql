-- A form that was sent, so that it acts once. The answer is encrypted with a key that only the form holds.
CREATE TABLE form_submissions (
    id         TEXT PRIMARY KEY,
    user_id    TEXT NOT NULL,
    sent_at    {time} NOT NULL,
    ended_at   {time},
    answer     {bytes}
);
CREATE INDEX form_submissions_by_user ON form_submissions (user_id, sent_at);

-- A form that was sent after its session had ended, kept until its author signs in again. It is encrypted likewise.
CREATE TABLE unsent_forms (
    id      TEXT PRIMARY KEY,
    user_id TEXT NOT NULL,
    kept_at {time} NOT NULL,
    form    {bytes} NOT NULL
);
CREATE INDEX unsent_forms_by_user ON unsent_forms (user_id, kept_at);
