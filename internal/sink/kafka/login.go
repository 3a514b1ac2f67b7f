package kafka

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// login returns nil for none. Tokens and credentials are renewed as they run out.
func (c *Config) login(ctx context.Context) (sasl.Mechanism, error) {
	switch secret := (scram.Auth{User: c.User, Pass: c.Password}); c.Mechanism {
	case "PLAIN":
		return plain.Auth{User: c.User, Pass: c.Password}.AsMechanism(), nil
	case "SCRAM-SHA-256":
		return secret.AsSha256Mechanism(), nil
	case "SCRAM-SHA-512":
		return secret.AsSha512Mechanism(), nil
	case "OAUTHBEARER":
		return c.bearer(), nil
	case "AWS_MSK_IAM":
		return c.iam(ctx)
	default:
		return nil, nil
	}
}

// bearer gets its tokens as a client, whose id and secret are the user and the password.
func (c *Config) bearer() sasl.Mechanism {
	client := clientcredentials.Config{ClientID: c.User, ClientSecret: c.Password, TokenURL: c.TokenURL, Scopes: c.Scopes}
	tokens := client.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: c.Timeout}))
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		token, err := tokens.Token()
		if refusal, is := errors.AsType[*oauth2.RetrieveError](err); is && refusal.Response.StatusCode < http.StatusInternalServerError {
			return oauth.Auth{}, fmt.Errorf("the token endpoint answers %s %s: %w", refusal.Response.Status, refusal.ErrorCode, kerr.SaslAuthenticationFailed)
		} else if err != nil {
			return oauth.Auth{}, err
		}
		return oauth.Auth{Token: token.AccessToken, Extensions: c.Extensions}, nil
	})
}

// iam takes the user and the password for an access key, and without them looks wherever AWS's own tools do.
func (c *Config) iam(ctx context.Context) (sasl.Mechanism, error) {
	if c.User != "" {
		return aws.Auth{AccessKey: c.User, SecretKey: c.Password}.AsManagedStreamingIAMMechanism(), nil
	}
	found, err := awsconfig.LoadDefaultConfig(ctx)
	if err == nil {
		_, err = found.Credentials.Retrieve(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("find AWS credentials: %w; give the process a role, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", err)
	}
	return aws.ManagedStreamingIAM(func(ctx context.Context) (aws.Auth, error) {
		credentials, err := found.Credentials.Retrieve(ctx)
		return aws.Auth{AccessKey: credentials.AccessKeyID, SecretKey: credentials.SecretAccessKey, SessionToken: credentials.SessionToken}, err
	}), nil
}
