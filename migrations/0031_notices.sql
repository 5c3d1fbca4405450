-- With no format, a webhook has that of the service that its URL names, or else Slack's.
ALTER TABLE webhooks ADD COLUMN format TEXT NOT NULL DEFAULT '';

-- A notice of a card is worded when it is sent. Until started_at, later ones can join it: they are then part_of it.
ALTER TABLE notifications ADD COLUMN card_ref TEXT NOT NULL DEFAULT '';
ALTER TABLE notifications ADD COLUMN part_of TEXT;
ALTER TABLE notifications ADD COLUMN send_by {time};
ALTER TABLE notifications ADD COLUMN started_at {time};
CREATE INDEX notifications_parts ON notifications (part_of) WHERE part_of IS NOT NULL;
CREATE INDEX notifications_started ON notifications (target, started_at) WHERE started_at IS NOT NULL;

UPDATE notifications SET card_ref = SUBSTR(path, LENGTH('/approvals/') + 1), send_by = created_at
    WHERE state = 'pending' AND event IN ('card.opened', 'card.ended') AND path LIKE '/approvals/%';
-- One that was tried may have arrived, so it keeps its id to itself.
UPDATE notifications SET started_at = created_at WHERE card_ref <> '' AND attempts > 0;

ALTER TABLE approvals ADD COLUMN reminded BOOLEAN NOT NULL DEFAULT FALSE;

-- The lines below the subject, of a notice that is not worded when it is sent.
ALTER TABLE notifications ADD COLUMN details TEXT NOT NULL DEFAULT '';
