-- What a preview showed. One without a stamp is shown again before anything runs.
ALTER TABLE previews ADD COLUMN stamp TEXT NOT NULL DEFAULT '';

-- What a member held before a removal does not come back with them.
UPDATE grants SET revoked_at = (SELECT m.created_at FROM members m WHERE m.workspace_id = grants.workspace_id AND m.user_id = grants.user_id)
WHERE revoked_at IS NULL AND EXISTS (
    SELECT 1 FROM members m WHERE m.workspace_id = grants.workspace_id AND m.user_id = grants.user_id AND m.created_at > grants.created_at
);
DELETE FROM approval_votes WHERE EXISTS (
    SELECT 1 FROM approvals card JOIN members m ON m.workspace_id = card.workspace_id
    WHERE card.ref = approval_votes.ref AND card.state = 'open' AND m.user_id = approval_votes.user_id AND m.created_at > approval_votes.created_at
);

-- The live revision without what its rendering hides. content.UpgradePages fills it in for pages that are live.
ALTER TABLE pages ADD COLUMN reader_body TEXT;
