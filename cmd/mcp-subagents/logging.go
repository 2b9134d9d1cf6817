package main

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/lmittmann/tint"

	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

// logger writes to standard error: lines for a person on a terminal, and otherwise JSON. It adds the secrets of cfg to
// the set, and redacts everything in the set, including what is added later.
func (c *cli) logger(cfg *config.Config, secrets *secret.Set) *slog.Logger {
	secrets.Add(cfg.Secrets()...)
	// Values are cleaned before they are encoded, since escaping would disguise a secret.
	clean := func(_ []string, attr slog.Attr) slog.Attr {
		if kind := attr.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
			shown := fmt.Sprintf("%+v", attr.Value.Any())
			if safe := text.Plain(secrets.Redact(shown)); safe != shown {
				attr.Value = slog.StringValue(safe)
			}
		}
		return attr
	}
	if _, ok := terminal(c.stderr); !ok {
		return slog.New(slog.NewJSONHandler(c.stderr, &slog.HandlerOptions{Level: cfg.LogLevel, ReplaceAttr: clean}))
	}
	return slog.New(tint.NewTextHandler(c.stderr, &tint.Options{
		Level: cfg.LogLevel, ReplaceAttr: clean, TimeFormat: time.TimeOnly,
		NoColor: cfg.Getenv("NO_COLOR") != "" || cfg.Getenv("TERM") == "dumb",
	}))
}
