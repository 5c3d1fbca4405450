package web

import (
	"net/http"

	"github.com/behalf-gateway/behalf/handlers/api"
	"github.com/behalf-gateway/behalf/handlers/dashboard"
	"github.com/behalf-gateway/behalf/handlers/oauth"
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/accounts"
)

// Page is one route of the dashboard. A route that declares no need stops start-up.
type Page struct {
	Method, Path string
	Needs        dashboard.Needs
	handle       func(*dashboard.Visit) error
}

func needs(anyOf ...models.Permission) dashboard.Needs { return anyOf }

const (
	get  = http.MethodGet
	post = http.MethodPost
)

var (
	public            = needs(dashboard.Public)
	signedIn          = needs(dashboard.SignedIn)
	member            = needs(models.AnyMember)
	operator          = needs(dashboard.Operator)
	memberReaders     = needs(models.MembersRead, models.MembersManage)
	delegationReaders = needs(models.AccessRead, models.DelegationManage)
	connectionReaders = needs(models.AccessRead, models.ConnectionsManage, models.ToolsManage, dashboard.ConnectionOwner)
)

// Pages is the dashboard's route table.
var Pages = []Page{
	{get, "/login", public, dashboard.LoginPage},
	{post, "/login", public, dashboard.Login},
	{post, "/login/passkey/options", public, dashboard.AskPasskeyLogin},
	{post, "/login/passkey", public, dashboard.PasskeyLogin},
	{get, "/login/sso", public, dashboard.BeginSignOn},
	{get, "/login/sso/callback", public, dashboard.FinishSignOn},
	{get, "/forgot", public, dashboard.ForgotPage},
	{post, "/forgot", public, dashboard.Forgot},
	{get, "/forgot/asked", public, dashboard.ForgotAsked},
	{get, accounts.ResetPath, public, dashboard.ResetPage},
	{post, accounts.ResetPath, public, dashboard.Reset},
	{get, "/setup", public, dashboard.SetupPage},
	{post, "/setup", public, dashboard.Setup},
	{get, "/invite", public, dashboard.JoinPage},
	{post, "/invite", public, dashboard.Join},
	{get, oauth.AuthorizePath, public, dashboard.Consent},
	{post, oauth.AuthorizePath, signedIn, dashboard.Consent},
	{post, "/logout", signedIn, dashboard.Logout},
	{get, "/resume", signedIn, dashboard.ResumeForm},
	{post, "/workspace", signedIn, dashboard.SwitchWorkspace},

	// These are open to a session that its workspace refuses for want of a passkey.
	{get, "/passkey", signedIn, dashboard.StepUpPage},
	{post, "/passkey/options", signedIn, dashboard.AskStepUp},
	{post, "/passkey", signedIn, dashboard.StepUp},
	{get, "/account/passkeys/new", signedIn, dashboard.PasskeyProofPage},
	{post, "/account/passkeys/new/options", signedIn, dashboard.AskPasskeyProof},
	{post, "/account/passkeys/new", signedIn, dashboard.ProvePasskeyChange},
	{post, "/account/passkeys/options", signedIn, dashboard.AskNewPasskey},
	{post, "/account/passkeys", signedIn, dashboard.AddPasskey},
	{get, "/account/passkeys/:id/remove", signedIn, dashboard.PasskeyProofPage},
	{post, "/account/passkeys/:id/remove/options", signedIn, dashboard.AskPasskeyProof},
	{post, "/account/passkeys/:id/remove", signedIn, dashboard.ProvePasskeyChange},

	{get, "/", member, dashboard.Overview},
	{post, "/first-run/dismiss", needs(models.SettingsManage), dashboard.DismissFirstRun},

	{get, "/audit", member, dashboard.Audit},
	{post, "/audit/export", member, dashboard.ExportAudit},
	{get, "/audit/values", member, dashboard.AuditValues},
	{get, "/audit/completions", member, dashboard.AuditCompletions},
	{get, "/audit/checkpoint", needs(models.AuditRead), dashboard.Checkpoint},
	{get, "/audit/:ref", member, dashboard.Action},
	{post, "/audit/:ref/reveal", needs(models.AuditPayloads), dashboard.RevealAction},

	{get, "/approvals", member, dashboard.Approvals},
	{get, "/approvals/waiting", member, dashboard.WaitingCount},
	{get, "/approvals/:ref", member, dashboard.Card},
	{post, "/approvals/:ref", member, dashboard.DecideCard},
	{post, "/approvals/:ref/options", member, dashboard.AskCardSignature},
	{get, "/approvals/:ref/group", member, dashboard.CardGroup},
	{post, "/approvals/:ref/group", member, dashboard.DecideGroup},
	{post, "/approvals/:ref/reveal", member, dashboard.RevealCard},
	{post, "/approvals/:ref/revoke", member, dashboard.RevokeAllowance},
	{get, "/requests/new", member, dashboard.NewRequest},
	{post, "/requests/new", member, dashboard.RequestAccess},
	{post, "/requests/:ref/end", member, dashboard.EndRequested},
	{get, "/assistant", member, dashboard.Chat},
	{post, "/assistant", member, dashboard.SendMessage},
	{get, "/assistant/run", member, dashboard.ToolForm},
	{post, "/assistant/run", member, dashboard.RunTool},
	{get, "/assistant/:id", member, dashboard.Chat},
	{post, "/assistant/:id", member, dashboard.SendMessage},
	{post, "/assistant/:id/stop", member, dashboard.StopChat},
	{post, "/assistant/:id/delete", member, dashboard.DeleteChat},
	{get, "/connect", member, dashboard.ConnectPage},
	{post, "/connect", member, dashboard.CreateToken},
	{get, "/grants/:id", member, dashboard.Grant},
	{post, "/grants/:id", member, dashboard.NarrowGrant},
	{post, "/grants/:id/resume", member, dashboard.ResumeClient},
	{post, "/grants/:id/revoke", member, dashboard.RevokeGrant},

	{get, "/bots", member, dashboard.Bots},
	{get, "/bots/_new", member, dashboard.NewBot},
	{post, "/bots", member, dashboard.CreateBot},
	{get, "/bots/:id", member, dashboard.Bot},
	{post, "/bots/:id", member, dashboard.SetBotTools},
	{post, "/bots/:id/secret", member, dashboard.RotateBot},
	{post, "/bots/:id/offer", member, dashboard.OfferBot},
	{post, "/bots/:id/offer/end", member, dashboard.EndBotOffer},
	{post, "/bots/:id/take", member, dashboard.TakeBot},
	{post, "/bots/:id/delete", member, dashboard.DeleteBot},

	{get, "/account", member, dashboard.Account},
	{post, "/account/password", member, dashboard.ChangePassword},
	{post, "/account/passkeys/:id", member, dashboard.RenamePasskey},
	{get, "/accounts", member, dashboard.Accounts},
	{get, "/accounts/:name", member, dashboard.OwnAccount},
	{post, "/accounts/:name", member, dashboard.ConnectAccount},
	{get, "/accounts/:name/callback/:workspace", member, dashboard.AccountCallback},
	{post, "/accounts/:name/disconnect", member, dashboard.DisconnectAccount},
	{get, "/explain", member, dashboard.Explain},

	{get, "/members", memberReaders, dashboard.Members},
	{post, "/members", needs(models.MembersManage), dashboard.EditRoles},
	{get, "/members/:id", memberReaders, dashboard.Member},
	{post, "/members/:id/roles", needs(models.MembersManage), dashboard.SetRoles},
	{post, "/members/:id/timed-role", needs(models.MembersManage), dashboard.EditTimedRole},
	{post, "/members/:id/remove", needs(models.MembersManage), dashboard.RemoveMember},
	{post, "/members/:id/pause", needs(models.ClientsManage), dashboard.PauseMember},
	{get, "/invites", needs(models.MembersManage), dashboard.Invites},
	{post, "/invites", needs(models.MembersManage), dashboard.Invite},
	{post, "/invites/members", needs(models.MembersManage), dashboard.InviteMembers},
	{post, "/invites/resend", needs(models.MembersManage), dashboard.ResendInvites},
	{post, "/invites/:id/withdraw", needs(models.MembersManage), dashboard.WithdrawInvite},

	{get, "/roles", needs(models.AccessRead, models.RolesManage), dashboard.Roles},
	{get, "/roles/_new", needs(models.RolesManage), dashboard.NewRole},
	{post, "/roles", needs(models.RolesManage), dashboard.CreateRole},
	{get, "/roles/:id", needs(models.RolesManage), dashboard.EditRole},
	{post, "/roles/:id", needs(models.RolesManage), dashboard.UpdateRole},
	{post, "/roles/:id/delete", needs(models.RolesManage), dashboard.DeleteRole},

	{get, "/bans", needs(models.AccessRead, models.BansManage), dashboard.Bans},
	{post, "/bans", needs(models.BansManage), dashboard.Ban},
	{post, "/bans/:id/lift", needs(models.BansManage), dashboard.LiftBan},

	{get, "/access", needs(models.AccessRead), dashboard.AccessReport},
	{post, "/access/export", needs(models.AccessRead), dashboard.ExportAccessReport},
	{post, "/access/remove", needs(models.ConnectionsManage, dashboard.ConnectionOwner), dashboard.RemoveStandingAccess},

	{get, "/delegation", member, dashboard.Delegation},
	{post, "/delegation", member, dashboard.SetDelegation},
	{post, "/delegation/narrow", member, dashboard.NarrowDelegation},
	{get, "/delegation/members", delegationReaders, dashboard.Delegations},
	{get, "/delegation/members/:id", delegationReaders, dashboard.Delegation},
	{post, "/delegation/members/:id", needs(models.DelegationManage), dashboard.SetDelegation},
	{post, "/delegation/members/:id/narrow", needs(models.DelegationManage), dashboard.NarrowDelegation},
	{post, "/delegation/members/:id/lock", needs(models.DelegationManage), dashboard.LockDelegation},

	{get, "/tools", needs(models.AccessRead, models.ToolsManage), dashboard.Tools},
	{post, "/tools", needs(models.ToolsManage), dashboard.SaveTools},
	{post, "/tools/impact", needs(models.ToolsManage), dashboard.ToolsImpact},
	{get, "/tools/named/:name", needs(models.AccessRead, models.ToolsManage), dashboard.Tool},
	{post, "/tools/named/:name", needs(models.ToolsManage), dashboard.SaveTool},

	{get, "/rules", needs(models.AccessRead, models.RulesManage), dashboard.Rules},
	{get, "/rules/_new", needs(models.RulesManage), dashboard.EditRule},
	{post, "/rules", needs(models.RulesManage), dashboard.SaveRule},
	{get, "/rules/:id", needs(models.RulesManage), dashboard.EditRule},
	{post, "/rules/:id", needs(models.RulesManage), dashboard.SaveRule},
	{post, "/rules/:id/delete", needs(models.RulesManage), dashboard.DeleteRule},

	{get, "/clients", needs(models.AccessRead, models.ClientsManage), dashboard.Clients},
	{post, "/clients/users/:id/revoke", needs(models.ClientsManage), dashboard.RevokeAll},
	{get, "/clients/apps", needs(models.AccessRead, models.ClientsManage), dashboard.Apps},
	{post, "/clients/apps", needs(models.ClientsManage), dashboard.RegisterApp},
	{post, "/clients/apps/list", needs(models.ClientsManage), dashboard.ListApp},
	{post, "/clients/apps/mode", needs(models.ClientsManage), dashboard.SetAppMode},
	{post, "/clients/pause", needs(models.ClientsManage), dashboard.Pause},

	{get, "/settings", needs(models.SettingsManage), dashboard.Settings},
	{get, "/settings/export", needs(models.SettingsManage), dashboard.ExportWorkspace},
	{post, "/settings/pages", needs(models.SettingsManage), dashboard.SwitchPages},
	{post, "/settings/passkeys", needs(models.SettingsManage), dashboard.RequirePasskeys},
	{get, "/settings/assistant", needs(models.SettingsManage), dashboard.ModelSettings},
	{post, "/settings/assistant", needs(models.SettingsManage), dashboard.SaveModel},
	{get, "/settings/site", needs(dashboard.SiteManager), dashboard.SiteSettings},
	{post, "/settings/site", needs(dashboard.SiteManager), dashboard.SaveSite},
	{post, "/settings/site/sign-out", needs(dashboard.SiteManager), dashboard.SignOutReaders},
	{get, "/settings/retention", needs(models.SettingsManage), dashboard.Retention},
	{post, "/settings/retention", needs(models.SettingsManage), dashboard.SaveRetention},
	{post, "/settings/plan", operator, dashboard.SetPlan},
	{post, "/settings/workspaces", operator, dashboard.CreateWorkspace},
	{get, "/settings/doctor", operator, dashboard.Doctor},
	{get, "/settings/sign-on", operator, dashboard.SignOnSettings},
	{post, "/settings/sign-on", operator, dashboard.SaveSignOnProvider},
	{post, "/settings/sign-on/admission", operator, dashboard.SaveAdmission},
	{post, "/settings/sign-on/passwords", operator, dashboard.SwitchPasswords},
	{get, "/settings/notifications", needs(models.SettingsManage), dashboard.Notifications},
	{post, "/settings/notifications/test", needs(models.SettingsManage), dashboard.TestMail},
	{post, "/settings/notifications/webhooks", needs(models.SettingsManage), dashboard.AddWebhook},
	{get, "/settings/notifications/webhooks/:id", needs(models.SettingsManage), dashboard.Webhook},
	{post, "/settings/notifications/webhooks/:id", needs(models.SettingsManage), dashboard.ReplaceWebhook},
	{post, "/settings/notifications/webhooks/:id/test", needs(models.SettingsManage), dashboard.TestWebhook},
	{post, "/settings/notifications/webhooks/:id/delete", needs(models.SettingsManage), dashboard.DeleteWebhook},

	{get, "/connections", connectionReaders, dashboard.Connections},
	{get, "/connections/_new", needs(models.ConnectionsManage), dashboard.NewConnection},
	{get, "/connections/_import", operator, dashboard.ImportPage},
	{post, "/connections/_import", operator, dashboard.Import},
	{post, "/connections", needs(models.ConnectionsManage), dashboard.CreateConnection},
	{get, "/connections/:name", connectionReaders, dashboard.Connection},
	{get, "/connections/:name/edit", needs(models.ConnectionsManage), dashboard.EditConnection},
	{post, "/connections/:name", needs(models.ConnectionsManage), dashboard.UpdateConnection},
	{post, "/connections/:name/address", needs(models.ConnectionsManage), dashboard.UpdateAddress},
	{post, "/connections/:name/disable", needs(models.ConnectionsManage), dashboard.DisableConnection},
	{post, "/connections/:name/delete", needs(models.ConnectionsManage), dashboard.DeleteConnection},
	{post, "/connections/:name/test", needs(models.ConnectionsManage), dashboard.TestConnection},
	{post, "/connections/:name/accept", needs(models.ToolsManage), dashboard.AcceptTools},
	{post, "/connections/:name/access", needs(models.ConnectionsManage, dashboard.ConnectionOwner), dashboard.SetAccess},
	{post, "/connections/:name/requests", needs(models.ConnectionsManage), dashboard.SetRequestTerms},

	{get, "/pages", needs(models.PagesRead), dashboard.Pages},
	{get, "/pages/_new", needs(models.PagesWrite), dashboard.NewPage},
	{post, "/pages", needs(models.PagesWrite), dashboard.CreatePage},
	{get, "/pages/:id", needs(models.PagesRead), dashboard.Page},
	{get, "/pages/:id/edit", needs(models.PagesWrite), dashboard.EditPage},
	{post, "/pages/:id", needs(models.PagesWrite), dashboard.UpdatePage},
	{post, "/pages/:id/suggestions/:suggestion", needs(models.PagesApprove), dashboard.DecideSuggestion},
	{post, "/pages/:id/approve", needs(models.PagesApprove), dashboard.ApprovePage},
	{post, "/pages/:id/reject", needs(models.PagesApprove), dashboard.RejectPage},
	{post, "/pages/:id/schedule", needs(models.PagesPublish), dashboard.SchedulePage},
	{post, "/pages/:id/publish", needs(models.PagesPublish), dashboard.PublishPage},
	{post, "/pages/:id/unpublish", needs(models.PagesPublish), dashboard.UnpublishPage},
	{post, "/pages/:id/delete", needs(models.PagesDelete), dashboard.DeletePage},
	{get, "/campaigns", needs(models.PagesRead), dashboard.Campaigns},
	{post, "/campaigns", needs(models.CampaignsWrite), dashboard.AddCampaignItem},
	{post, "/campaigns/:id/audience", needs(models.CampaignsWrite), dashboard.SetAudience},
	{post, "/campaigns/items/:kind/:id/rename", needs(models.CampaignsWrite), dashboard.RenameCampaignItem},
	{post, "/campaigns/items/:kind/:id/delete", needs(models.CampaignsWrite), dashboard.DeleteCampaignItem},
}

// API is the route table of /api. Gate 11 reads a built-in tool's permission from here.
var API = []api.Route{
	api.Gateway(get, "/api/whoami", models.AnyMember, api.WhoAmI),
	api.Gateway(get, "/api/members", models.MembersRead, api.ListMembers),
	api.Gateway(post, "/api/bans", models.BansManage, api.BanMember),
	api.Gateway(get, "/api/connections", models.AnyMember, api.ListConnections),
	api.Gateway(get, "/api/connections/:name", models.AnyMember, api.GetConnection),
	api.Gateway(get, "/api/tools", models.AnyMember, api.FindTools),
	api.Gateway(post, "/api/explain", models.AnyMember, api.Explain),
	api.Gateway(get, "/api/audit", models.AnyMember, api.SearchAudit),
	api.Gateway(get, "/api/approvals/:ref", models.AnyMember, api.CheckApproval),

	api.Pages(get, "/api/pages", models.PagesRead, api.ListPages),
	api.Pages(post, "/api/pages", models.PagesWrite, api.CreatePage),
	api.Pages(get, "/api/pages/:pageId", models.PagesRead, api.GetPage),
	api.Pages(http.MethodPatch, "/api/pages/:pageId", models.PagesWrite, api.UpdatePage),
	api.Pages(http.MethodDelete, "/api/pages/:pageId", models.PagesDelete, api.DeletePage),
	api.Pages(post, "/api/pages/:pageId/approve", models.PagesApprove, api.ApprovePage),
	api.Pages(post, "/api/pages/:pageId/reject", models.PagesApprove, api.RejectPage),
	api.Pages(post, "/api/pages/:pageId/publish", models.PagesPublish, api.PublishPage),
	api.Pages(post, "/api/pages/:pageId/unpublish", models.PagesPublish, api.UnpublishPage),
	api.Pages(post, "/api/schedule", models.PagesPublish, api.SchedulePages),
	api.Pages(get, "/api/campaigns", models.PagesRead, api.ListCampaigns),
	api.Pages(get, "/api/campaigns/:campaignId", models.PagesRead, api.GetCampaign),
	api.Pages(http.MethodPut, "/api/campaigns/:campaignId/audience", models.CampaignsWrite, api.SetAudience),

	api.Published("/api/docs", api.ListDocs),
	api.Published("/api/docs/:pageId", api.GetDoc),
	api.Published("/api/docs-search", api.SearchDocs),
}
