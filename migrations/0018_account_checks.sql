-- When the system first accepted a member's own credential, and when it rejected it.
ALTER TABLE personal_credentials ADD COLUMN accepted_at {time};
ALTER TABLE personal_credentials ADD COLUMN rejected_at {time};
