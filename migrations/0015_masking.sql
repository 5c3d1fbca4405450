ALTER TABLE connections ADD COLUMN masking TEXT NOT NULL DEFAULT '{}';
ALTER TABLE connections ADD COLUMN spec_by_operator BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE connections ADD COLUMN issuer_by_operator BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE connections ADD COLUMN token_url_by_operator BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE connections SET spec_by_operator = by_operator, issuer_by_operator = by_operator, token_url_by_operator = by_operator;
