package db

import (
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// Leader is the sender or recipient of a message from or to the leader.
const Leader = ""

// Message is a stored message.
type Message struct {
	ID            int64
	User          string
	Team          string
	Sender        string
	SenderName    string
	Recipient     string
	RecipientName string
	Kind          journal.MailKind
	CreatedAt     int64
	Taken         bool // it was delivered: into the recipient's journal, or in an answer to the leader
	Awaited       bool // the call that sent it waits for a reply; for the leader's, only until that call is answered
	Content       string
}

const (
	envelopeColumns = `user_id, team_id, sender_id, sender_name, recipient_id, recipient_name, kind, created_at, taken, awaited`
	messageColumns  = envelopeColumns + `, content`
	// The first parameter of selectExcerpts is how many characters of the content to keep.
	selectExcerpts = `SELECT id, ` + envelopeColumns + `, substr(content, 1, ?) FROM messages WHERE `
)

func (m *Message) fields() []any {
	return []any{
		&m.ID, &m.User, &m.Team, &m.Sender, &m.SenderName, &m.Recipient, &m.RecipientName,
		&m.Kind, &m.CreatedAt, &m.Taken, &m.Awaited, &m.Content,
	}
}

func (tx *Tx) messages(where string, args ...any) ([]*Message, error) {
	return list(tx, (*Message).fields, `SELECT id, `+messageColumns+` FROM messages WHERE `+where, args...)
}

// InsertMessage stores a message, sets m.ID, and wakes the subscribers of its team and of the tree with this root.
func (tx *Tx) InsertMessage(m *Message, root string) (err error) {
	row := m.fields()[1:]
	tx.topics = append(tx.topics, m.Team, root)
	m.ID, err = scalar[int64](tx, `INSERT INTO messages (`+messageColumns+`)
		VALUES `+placeholders(len(row))+` RETURNING id`, row...)
	return err
}

// Unread returns the messages that a worker has not taken, oldest first.
func (tx *Tx) Unread(agent string) ([]*Message, error) {
	return tx.messages(`recipient_id = ? AND taken = FALSE ORDER BY id`, agent)
}

// Assignment returns the message with the prompt that an agent was created with.
func (tx *Tx) Assignment(agent string) (*Message, error) {
	return first(tx.messages(`recipient_id = ? AND kind = ? ORDER BY +id DESC LIMIT 1`, agent, journal.Assignment))
}

// MessagesAfter returns the messages to a worker that are newer than the one with this id, oldest first, without its assignment.
func (tx *Tx) MessagesAfter(agent string, id int64) ([]*Message, error) {
	return tx.messages(`recipient_id = ? AND id > ? AND kind <> ? ORDER BY +id`, agent, id, journal.Assignment)
}

// CountUnread counts the messages that a worker, or a team's leader, has not taken.
func (tx *Tx) CountUnread(team, recipient string) (int, error) {
	return scalar[int](tx, `SELECT count(*) FROM messages WHERE recipient_id = ? AND taken = FALSE AND team_id = ?`, recipient, team)
}

// Inbox returns the messages that a user's leaders have not taken, oldest first, each cut to size characters.
func (tx *Tx) Inbox(user string, size int) ([]*Message, error) {
	return list(tx, (*Message).fields, selectExcerpts+`recipient_id = '' AND taken = FALSE AND user_id = ? ORDER BY id`, size, user)
}

// DuplicateMessage returns the latest unread or awaited message with the sender, recipient, kind and content of m.
// A call that finds one is a repeat of the call that sent it.
func (tx *Tx) DuplicateMessage(m *Message) (*Message, error) {
	return first(tx.messages(`recipient_id = ? AND sender_id = ? AND kind = ? AND (awaited OR NOT taken) AND content = ?
		ORDER BY id DESC LIMIT 1`, m.Recipient, m.Sender, m.Kind, m.Content))
}

// MessagesOf returns the messages to and from a worker, oldest first.
func (tx *Tx) MessagesOf(agent string) ([]*Message, error) {
	return tx.messages(`recipient_id = ? OR (sender_id <> '' AND sender_id = ?) ORDER BY id`, agent, agent)
}

// SetTaken marks a message as taken or not.
func (tx *Tx) SetTaken(id int64, taken bool) error {
	return tx.exec(`UPDATE messages SET taken = ? WHERE id = ?`, taken, id)
}

// SetAwaited marks a message as awaited or not.
func (tx *Tx) SetAwaited(id int64, awaited bool) error {
	return tx.exec(`UPDATE messages SET awaited = ? WHERE id = ?`, awaited, id)
}

// isWritten holds for the messages that members wrote, and not the server. It is the condition of the index messages_written.
const isWritten = `kind IN ('` + string(journal.Instruction) + `', '` + string(journal.Chat) + `')`

func written(where string, args ...any) selection {
	return selecting(`messages WHERE `+where, args...).and(isWritten)
}

func writtenByOrTo(agent string) selection {
	return written(`(recipient_id = ? OR (sender_id <> '' AND sender_id = ?))`, agent, agent)
}

// excerpts returns count messages before the last skipped ones, oldest first, each cut to size characters.
func (tx *Tx) excerpts(s selection, count, skipped, size int) ([]*Message, error) {
	return list(tx, (*Message).fields, selectExcerpts+`id IN (SELECT id FROM `+s.from+` ORDER BY id DESC LIMIT ? OFFSET ?) ORDER BY id`,
		slices.Concat([]any{size}, s.args, []any{count, skipped})...)
}

func (tx *Tx) excerptPage(s selection, p Paging, size int) (Page[Message], error) {
	return pageOf(tx, s, p, func(limit, offset int) ([]*Message, error) { return tx.excerpts(s, limit, offset, size) })
}

// AgentMessages returns the last count messages to and from a worker, oldest first, each cut to size characters.
func (tx *Tx) AgentMessages(agent string, count, size int) ([]*Message, error) {
	return tx.excerpts(writtenByOrTo(agent), count, 0, size)
}

// MessagePage is AgentMessages for a page of them. The first page has the latest.
func (tx *Tx) MessagePage(agent string, p Paging, size int) (Page[Message], error) {
	return tx.excerptPage(writtenByOrTo(agent), p, size)
}

// TeamMessages is MessagePage for a team. It leaves out the messages to the members of a batch, who each get a copy of the batch's.
func (tx *Tx) TeamMessages(team string, p Paging, size int) (Page[Message], error) {
	s := written(`team_id = ?`, team).and(`NOT EXISTS (SELECT 1 FROM agents WHERE agents.id = recipient_id AND position > 0)`)
	return tx.excerptPage(s, p, size)
}
