package vertex

import (
	"cmp"
	"context"
	"net/url"
	"path"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cloud"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

const global = "global"

// publisher is a maker of models. The variables of its own SDK beat those of the other's.
type publisher struct {
	name              string
	urlVariable       string
	projectVariables  []string
	locationVariables []string
}

func publisherOf(model string) publisher {
	if strings.HasPrefix(model, "claude") {
		return publisher{
			name:              "anthropic",
			urlVariable:       "ANTHROPIC_VERTEX_BASE_URL",
			projectVariables:  []string{"ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT"},
			locationVariables: []string{"CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION", "GOOGLE_CLOUD_REGION"},
		}
	}
	return publisher{
		name:              "google",
		urlVariable:       "GOOGLE_VERTEX_BASE_URL",
		projectVariables:  []string{"GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"},
		locationVariables: []string{"GOOGLE_CLOUD_LOCATION", "GOOGLE_CLOUD_REGION", "CLOUD_ML_REGION"},
	}
}

// baseOf returns the URL under which a publisher's models lie: HOST/v1/projects/PROJECT/locations/LOCATION/publishers/NAME.
// The user's base URL may end after the host, the version or the location.
func (p *provider) baseOf(ctx context.Context, from publisher) (*url.URL, error) {
	location := p.location(from)
	if !cloud.IsRegion(location) {
		return nil, fault.New(fault.Rejected, "%q is no location: set %s to one such as global or us-east5",
			location, from.locationVariables[0])
	}
	base := cmp.Or(p.Endpoint.Base, wire.ParseURL(cmp.Or(p.env[from.urlVariable], "https://"+hostIn(location)+"/")))
	if base == nil {
		return nil, fault.New(fault.Rejected, "set %s to an http or https URL", from.urlVariable)
	}
	if strings.Contains(base.Path, "/locations/") {
		return base.JoinPath("publishers", from.name), nil
	}
	if version := path.Base(base.Path); version != "v1" && version != "v1beta1" {
		base = base.JoinPath("v1")
	}
	project, err := p.project(ctx, from)
	if err != nil {
		return nil, err
	}
	return base.JoinPath("projects", url.PathEscape(project), "locations", location, "publishers", from.name), nil
}

// location returns the one in the user's base URL, or else in a variable.
func (p *provider) location(from publisher) string {
	address := p.env[from.urlVariable]
	if p.Endpoint.Base != nil {
		address = p.Endpoint.Base.Path
	}
	_, rest, _ := strings.Cut(address, "/locations/")
	inURL, _, _ := strings.Cut(rest, "/")
	return cmp.Or(inURL, p.env.First(from.locationVariables...), global)
}

func hostIn(location string) string {
	switch location {
	case global:
		return "aiplatform.googleapis.com"
	case "us", "eu":
		return "aiplatform." + location + ".rep.googleapis.com"
	}
	return location + "-aiplatform.googleapis.com"
}

// project returns the project that the user has named, or else that of the credentials.
func (p *provider) project(ctx context.Context, from publisher) (string, error) {
	if project := p.env.First(from.projectVariables...); project != "" {
		return project, nil
	}
	keyed, err := p.HasKey(ctx)
	if err != nil {
		return "", err
	}
	if !keyed {
		found, err := p.currentIdentity(ctx)
		if project := cmp.Or(found.project, found.quotaProject); err != nil || project != "" {
			return project, err
		}
	}
	return "", fault.New(fault.Rejected, "no Google Cloud project is set: set GOOGLE_CLOUD_PROJECT to its id")
}
