package provider

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

const (
	// CheckTool is the tool that Check offers. It exists nowhere else, and does nothing.
	CheckTool     = "get_test_word"
	maxCheckCalls = 3
	// checkPatiences bounds a check, for which someone waits, in units of Client.Patience.
	checkPatiences = 2
)

// Check makes a whole tool call, as a chat would. Its error says which step failed, and what to change.
func (c Client) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, checkPatiences*c.Patience, errSlow)
	defer cancel()
	tools := []*policy.Tool{{
		Name: CheckTool, Description: "Returns the test word. It changes nothing.",
		Schema: policy.NewSchema(jsontext.Value(`{"type":"object"}`)),
	}}
	history := []Message{
		{Role: System, Text: "This is a test of tool calls."},
		{Role: User, Text: "Call the tool " + CheckTool + ", then answer with the word that it returns."},
	}
	for step := 0; step <= maxCheckCalls; step++ {
		reply, err := c.Complete(ctx, history, tools, Listener{})
		switch {
		case err != nil && step == 0:
			return c.advised("the first request of the test failed", err)
		case err != nil:
			return c.advised("the model called the test tool, and sending it the result failed", err)
		case len(reply.Calls) == 0 && step == 0:
			return errors.New("the model did not call the test tool. " + chooseAnother)
		case len(reply.Calls) == 0 && strings.TrimSpace(reply.Text) == "":
			return errors.New("the model called the test tool, and answered its result with nothing. " + chooseAnother)
		case len(reply.Calls) == 0:
			return nil
		}
		history = append(history, reply)
		for _, call := range reply.Calls {
			if call.Tool != CheckTool || strings.TrimSpace(call.Arguments) != "" && !isObject(call.Arguments) {
				return errors.New("the model's call of the test tool had a wrong name or broken arguments. " + chooseAnother)
			}
			history = append(history, Message{Role: Tool, CallID: call.ID, Text: "The word is: harbour"})
		}
	}
	return errors.New("the model kept calling the test tool, and never answered. " + chooseAnother)
}

const chooseAnother = "Choose a model that can call tools, or turn tool calls on in its server"

func (c Client) advised(step string, err error) error {
	return errors.New(strings.TrimSpace(fmt.Sprintf("%s. %s %s", step, models.Sentence(err.Error()), c.advice(err))))
}

// advice is empty where the error says all that is known.
func (c Client) advice(err error) string {
	refused, _ := errors.AsType[refusal](err)
	says := func(words string) bool { return strings.Contains(refused.message, words) }
	switch {
	case refused.isPassing:
		return "If that does not pass, check your quota and the provider's status."
	case refused.status == http.StatusUnauthorized || refused.status == http.StatusForbidden || says("API key"):
		return "Check the API key, and that it may use this model."
	case says("reasoning_effort to 'none'"):
		return `Put {"reasoning_effort": "none"} in Extra fields.`
	case says("support tool") || says("tool choice requires") || says("--jinja"):
		return chooseAnother
	case refused.status == http.StatusNotFound:
		return "Check the base URL and the model's name."
	case refused.status/100 == 3 || refused.status == http.StatusMethodNotAllowed || errors.Is(err, errNotAStream):
		return "Check the base URL: it is the part before /chat/completions."
	case errors.Is(err, errCut):
		return "Check for a proxy that ends long responses."
	case c.Settings.Extra != "" && errors.Is(err, errTooLong):
		return "Check for a limit on tokens in Extra fields."
	case c.Settings.Extra != "" && refused.status/100 == 4:
		return "If that names a field or the model, check Extra fields and the model's name."
	case refused.status/100 == 4:
		return "If that asks for a field, put it in Extra fields."
	}
	return ""
}
