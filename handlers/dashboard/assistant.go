package dashboard

import (
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/assistant"
	"github.com/behalf-gateway/behalf/models/policy"
	"github.com/behalf-gateway/behalf/models/provider"
	"github.com/behalf-gateway/behalf/views"
)

// Chat shows the visitor's chats, and the one that the path names or else a new one.
func Chat(v *Visit) error { return v.showChat(formOf()) }

func (v *Visit) chatPage(form views.Form, paging views.Paging) (page views.ChatPage, err error) {
	page = views.ChatPage{Paging: paging, Form: form}
	if page.Recent, page.Total, err = v.Assistant.Recent(v.ctx, v.workspaceID(), v.Actor.UserID, page.Offset(), views.PageSize); err != nil {
		return page, err
	}
	page.Model, err = provider.Load(v.ctx, v.DB, v.workspaceID())
	return page, err
}

func (v *Visit) showChat(form views.Form) error {
	page, err := v.chatPage(form, v.paging())
	page.Path = strings.TrimSuffix(page.Path, "/stop")
	if err == nil && v.Param("id") != "" {
		page.Chat, err = v.Assistant.Open(v.ctx, v.workspaceID(), v.Actor.UserID, v.Param("id"))
	}
	if err == nil && page.Chat != nil && page.Chat.State == assistant.Waiting {
		page.Card, err = v.Guard.Cards.View(v.ctx, v.workspaceID(), v.Actor, page.Chat.CardRef, false)
	}
	if err != nil {
		return err
	} else if v.isCurrent(page.Stamp()) {
		return v.NoContent(http.StatusNoContent)
	}
	return v.render(views.Chat(v.shell(), page))
}

// SendMessage starts a turn.
func SendMessage(v *Visit) error {
	id, err := v.Assistant.Send(v.ctx, v.workspaceID(), v.Actor.UserID, v.Param("id"), v.FormValue("message"))
	if err != nil {
		return v.retry(err, v.showChat)
	}
	return v.Redirect(http.StatusSeeOther, "/assistant/"+id)
}

// StopChat ends a chat's turn.
func StopChat(v *Visit) error {
	if err := v.Assistant.Stop(v.ctx, v.workspaceID(), v.Actor, v.Param("id")); err != nil {
		return err
	}
	if typed := v.FormValue("message"); typed != "" {
		return v.showChat(formOf("message", typed)) // a redirect would lose it
	}
	return v.Redirect(http.StatusSeeOther, "/assistant/"+v.Param("id"))
}

// DeleteChat erases a chat.
func DeleteChat(v *Visit) error {
	chat, err := v.Assistant.Open(v.ctx, v.workspaceID(), v.Actor.UserID, v.Param("id"))
	if err != nil {
		return err
	}
	return v.ask(views.Question{
		Title: "Delete this chat?", Yes: "Delete chat", Cancel: "/assistant/" + chat.ID,
		Consequence: "The messages of “" + chat.Title + "” are erased for good. Its calls stay in the trail.",
	}, func() error {
		if err := v.Assistant.Delete(v.ctx, v.workspaceID(), v.Actor, chat.ID); err != nil {
			return err
		}
		return v.done("/assistant", "The chat is deleted. Its calls stay in the trail.")
	})
}

// ToolForm lists the tools that the visitor can run, or shows the form of one.
func ToolForm(v *Visit) error { return v.showToolForm(formOf()) }

func (v *Visit) showToolForm(form views.Form) error {
	chats, err := v.chatPage(form, views.Paging{Path: "/assistant", Number: 1}) // the query pages the tools
	if err != nil {
		return err
	}
	page, tools := views.RunPage{Chats: chats, Paging: v.paging()}, assistant.RunnableTools(v.State, v.Actor)

	page.Tools = views.PageOf(&page.Paging, only(tools, func(tool *policy.Tool) bool { return v.matches(tool.Name, tool.Description) }))
	if name := v.FormValue("tool"); name != "" {
		page.Tool, err = assistant.RunnableTool(v.State, v.Actor, name)
		if err != nil {
			return err
		}
		page.Chats.Form.SecretsDropped = assistant.HasSecrets(page.Tool, form.Values)
	}
	return v.render(views.RunTool(v.shell(), page))
}

// RunTool calls a tool with the form's arguments, in a chat of its own. A tool that the visitor is not shown goes to the gates with none.
func RunTool(v *Visit) (err error) {
	name, arguments := v.FormValue("tool"), jsontext.Value("{}")
	if tool, hidden := assistant.RunnableTool(v.State, v.Actor, name); hidden == nil {
		if arguments, err = assistant.ArgumentsFrom(tool, v.values(), v.Assistant.Limits.JSONDepth); err != nil {
			return v.retry(err, v.showToolForm)
		}
		if _, _, err := tool.Schema.Check(arguments, false); err != nil {
			return v.retry(models.Invalid("", "the arguments do not fit: %s", err), v.showToolForm)
		}
	}
	id, err := v.Assistant.RunTool(v.ctx, v.workspaceID(), v.Actor.UserID, models.Clip(models.Storable(name), 200), arguments)
	if err != nil {
		return v.retry(err, v.showToolForm)
	}
	return v.Redirect(http.StatusSeeOther, "/assistant/"+id)
}
