package grokd

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// Settings say how to connect. A text left empty is read from its variable:
// Token from GROKD_TOKEN, CAFile from GROKD_CA_FILE, and so on.
type Settings struct {
	// Address is a socket's path, or [http:// or https://]HOST:PORT. The default
	// is the user's own service.
	Address string
	Token   string
	// TokenFile holds the token, if Token is empty.
	TokenFile string
	// CAFile has the authorities to trust, as PEM.
	CAFile string
	// ClientCert and ClientKey are the PEM files of a certificate to get in by.
	ClientCert, ClientKey string
	// RetryFor is how long to wait for a service that has gone away. Zero is 150
	// seconds, which is longer than its turns wait by default. A negative value
	// turns retries off.
	RetryFor time.Duration
}

var (
	socketPattern   = regexp.MustCompile(`^(?:(?i:unix):(?://)?(.+)|((?:[/.]|~/).*))$`)
	hostPortPattern = regexp.MustCompile(`^(?:(https?)://)?([a-z0-9._-]+|\[[0-9a-f:.]+\]):([0-9]{1,5})/?$`)
)

func (s Settings) withEnvironment() Settings {
	fill := func(field *string, variable string) {
		*field = cmp.Or(strings.TrimSpace(*field), strings.TrimSpace(os.Getenv(variable)))
	}
	if s.Token != "" || s.TokenFile == "" {
		fill(&s.Token, "GROKD_TOKEN")
	}
	fill(&s.Address, "GROKD_ADDRESS")
	fill(&s.TokenFile, "GROKD_TOKEN_FILE")
	fill(&s.CAFile, "GROKD_CA_FILE")
	fill(&s.ClientCert, "GROKD_CLIENT_CERT")
	fill(&s.ClientKey, "GROKD_CLIENT_KEY")
	s.RetryFor = cmp.Or(s.RetryFor, 150*time.Second)
	return s
}

// target gives the address in gRPC's terms.
func (s Settings) target() (string, credentials.TransportCredentials, error) {
	address := cmp.Or(s.Address, defaultSocket())
	if match := socketPattern.FindStringSubmatch(address); match != nil {
		path, err := filepath.Abs(expandHome(match[1] + match[2]))
		return (&url.URL{Scheme: "unix", Path: path}).String(), insecure.NewCredentials(), err
	}
	match := hostPortPattern.FindStringSubmatch(strings.ToLower(address))
	if match == nil || !isPort(match[3]) {
		return "", nil, badSetting("GROKD_ADDRESS must be a socket's path or HOST:PORT, and is %q", address)
	}
	scheme, host := match[1], match[2]
	target := "dns:///" + host + ":" + match[3]
	config, err := s.tlsConfig()
	hasCertificate := s.CAFile != "" || s.ClientCert != ""
	switch {
	case err != nil:
		return "", nil, err
	case scheme == "http" && hasCertificate:
		return "", nil, badSetting("GROKD_ADDRESS begins with http://, but a certificate is set; use https://")
	case scheme == "http", scheme == "" && !hasCertificate && isLoopback(host):
		return target, insecure.NewCredentials(), nil
	}
	return target, credentials.NewTLS(config), nil
}

func (s Settings) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{}
	if s.CAFile != "" {
		pem, err := readFile(s.CAFile)
		if err != nil {
			return nil, badSetting("GROKD_CA_FILE cannot be read: %v", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, badSetting("GROKD_CA_FILE is not a PEM file")
		}
	}
	if (s.ClientCert == "") != (s.ClientKey == "") {
		return nil, badSetting("GROKD_CLIENT_CERT and GROKD_CLIENT_KEY must be set together")
	}
	if s.ClientCert != "" {
		pair, err := s.keyPair()
		if err != nil {
			return nil, badSetting("GROKD_CLIENT_CERT and GROKD_CLIENT_KEY cannot be read: %v", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (s Settings) keyPair() (tls.Certificate, error) {
	cert, certErr := readFile(s.ClientCert)
	key, keyErr := readFile(s.ClientKey)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

func (s Settings) bearer() (bearer, error) {
	token := s.Token
	if token == "" && s.TokenFile != "" {
		text, err := readFile(s.TokenFile)
		if err != nil {
			return "", badSetting("GROKD_TOKEN_FILE cannot be read: %v", err)
		}
		token = strings.TrimSpace(string(text))
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", badSetting("GROKD_TOKEN must be one line of printable ASCII")
	}
	return bearer(token), nil
}

// bearer sends a token, if there is one, with each call.
type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	if b == "" {
		return nil, nil
	}
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// RequireTransportSecurity is false because Settings.target has decided that.
func (bearer) RequireTransportSecurity() bool { return false }

// readFile gives a setting's file, less a byte-order mark.
func readFile(path string) ([]byte, error) {
	text, err := os.ReadFile(expandHome(path))
	return bytes.TrimPrefix(text, []byte("\uFEFF")), err
}

func expandHome(path string) string {
	if home := os.Getenv("HOME"); home != "" && strings.HasPrefix(path, "~/") {
		return home + path[1:]
	}
	return path
}

func defaultSocket() string {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		state = os.Getenv("HOME") + "/.local/state"
	}
	return filepath.Join(state, "grokd/grokd.sock")
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}

func isLoopback(host string) bool {
	return host == "localhost" || host == "[::1]" || net.ParseIP(host).IsLoopback()
}

func badSetting(format string, args ...any) error {
	return &Error{Code: codes.InvalidArgument, Reason: "BAD_SETTING", Message: fmt.Sprintf(format, args...)}
}
