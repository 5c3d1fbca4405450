-- An @ in a socket's folder is escaped. In its old spelling, the connection would seem to move at its next save.
UPDATE connections SET url = REPLACE(url, '@', '%40') WHERE kind = 'sql' AND url LIKE 'postgres://%';
