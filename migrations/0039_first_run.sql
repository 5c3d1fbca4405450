-- How far a workspace is in its first run. Empty means that it is over, as it is for every workspace made before.
ALTER TABLE workspaces ADD COLUMN first_run TEXT NOT NULL DEFAULT '';
