package provider

// Role says whose a message is.
type Role string

// The roles of Chat Completions.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// Message is one message of a conversation.
type Message struct {
	Role   Role   `json:"role"`
	Text   string `json:"text"`
	Calls  []Call `json:"calls,omitempty"`
	CallID string `json:"callId,omitempty"` // that a tool's message answers
	// Author identifies the address and model that wrote the message. Only they are sent its Reasoning.
	Author    string    `json:"author,omitempty"`
	Reasoning Reasoning `json:"reasoning,omitempty"`
}

// Call is a model's request for a tool. Its arguments are whatever text the model wrote.
type Call struct {
	ID        string    `json:"id"`
	Tool      string    `json:"tool"`
	Arguments string    `json:"arguments"`
	Reasoning Reasoning `json:"reasoning,omitempty"`
}

// Size is the bytes that the message adds to a request, apart from JSON's own.
func (m Message) Size() int {
	size := len(m.Text) + len(m.Reasoning)
	for _, call := range m.Calls {
		size += len(call.Arguments) + len(call.Reasoning)
	}
	return size
}
