package toolsearch

import "strings"

// This file holds what is common to the way people and APIs speak of work on any system.

var abbreviations = map[string]string{
	"app": "application", "auth": "authentication", "config": "configuration", "db": "database", "dir": "directory",
	"doc": "document", "env": "environment", "info": "information", "msg": "message", "org": "organization",
	"organisation": "organization", "ref": "reference", "repo": "repository", "var": "variable",
}

// ownStems is the words that the stemmer would not take for a plural, or would file with a word that means another thing.
var ownStems = map[string]string{
	"children": "child", "indices": "index", "people": "person", "prs": "pr", "setting": "setting", "settings": "setting",
}

var fillers = setOf("also could please need us using want would")

// action is what a tool does, or what a query wants done.
type action int

const (
	noAction action = iota
	reading
	creating
	changing
	deleting
)

// verbs is the words for each action. They stand in for each other.
var verbs = map[action]string{
	reading:  "get list read show view see find search fetch look lookup check retrieve describe download display browse query count inspect",
	creating: "create add new make post write insert upload attach submit send put publish register invite give grant leave store save",
	changing: "update edit change modify set patch rename replace move close reopen assign mark fix transfer archive reset",
	deleting: "delete remove drop clear destroy erase revoke cancel discard purge kick unset rid wipe",
}

// questions begin a query that wants something read.
var questions = setOf("what which who whose when where why how is are was were does did has have can")

// related is groups of words or phrases that may stand for each other, for less than the word itself.
var related = []string{
	"pr, pull request, merge request, mr",
	"issue, ticket, bug",
	"user, account, person, member",
	"directory, folder",
	"file, content",
	"webhook, hook",
	"comment, reply",
	"search, find",
	"diff, compare, difference",
	"permission, access, right",
	"email, mail",
	"message, notification",
	"run, execute, trigger, dispatch, start",
	"stop, cancel, abort",
	"enable, activate",
	"disable, deactivate",
	"subscribe, watch, subscription, subscriber",
	"ci, workflow, pipeline, build",
	"history, log",
	"deadline, due",
	"attachment, asset",
	"avatar, picture, photo, image",
	"copy, duplicate, clone",
	"reaction, emoji, react",
	"setting, configuration, property, preference",
	"row, record",
	"event, meeting",
}

func setOf(list string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

// actionOf is the action of each verb.
var actionOf = func() map[string]action {
	actions := map[string]action{}
	for action, list := range verbs {
		for verb := range strings.FieldsSeq(list) {
			actions[verb] = action
		}
	}
	return actions
}()

// relatives is, for the term of each single word in related, the terms of the rest of its groups.
var relatives = func() map[string][][]string {
	byTerm := map[string][][]string{}
	for _, group := range related {
		var phrases [][]string
		for phrase := range strings.SplitSeq(group, ",") {
			var terms []string
			for word := range words(phrase) {
				terms = append(terms, termOf(word))
			}
			phrases = append(phrases, terms)
		}
		for i, phrase := range phrases {
			for j, other := range phrases {
				if i != j && len(phrase) == 1 {
					byTerm[phrase[0]] = append(byTerm[phrase[0]], other)
				}
			}
		}
	}
	return byTerm
}()
