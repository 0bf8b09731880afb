//! Making clients, each with the credentials as they are at that moment.

use std::{
    error::Error,
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, Once},
    time::Duration,
};

use http::{HeaderValue, Request, header::AUTHORIZATION};
use kube::{
    Client, Config,
    client::{AuthError, Body, ClientBuilder, RustlsTlsError},
    config::AuthInfo,
};
use rustls::{AlertDescription, CertificateError};
use secrecy::ExposeSecret;
use tokio::time::Instant;
use tower::util::MapRequestLayer;

use super::{
    config::{self, ConnectError, ConnectOptions},
    http::describe,
    troubles::lock,
};

/// As in client-go.
const TOKEN_FILE_PERIOD: Duration = Duration::from_mins(1);
const KEY_TYPES: &str = "RSA of 2048 bits or more, P-256, P-384 or Ed25519";

pub(super) struct Credentials {
    options: ConnectOptions,
    context: Option<String>,
    origin: String,
    /// The last configuration that could be used.
    config: Mutex<Config>,
    moved: Once,
}

impl Credentials {
    pub fn load(options: &ConnectOptions, context: Option<&str>) -> Result<Self, ConnectError> {
        let (config, origin) = config::load(options, context)?;
        Ok(Self {
            options: options.clone(),
            context: context.map(String::from),
            origin,
            config: Mutex::new(config),
            moved: Once::new(),
        })
    }

    pub fn server(&self) -> String {
        config::address(&lock(&self.config))
    }

    /// Reads the kubeconfig and the files that it names again, and runs its credential plugin.
    pub fn client(&self) -> Result<Client, ConnectError> {
        let config = {
            let mut held = lock(&self.config);
            match config::load(&self.options, self.context.as_deref()) {
                Ok((config, _)) if config.cluster_url == held.cluster_url => *held = config,
                // What has been read from one cluster must never be acted on in another.
                Ok(_) => self.moved.call_once(|| {
                    let origin = &self.origin;
                    tracing::warn!(
                        "{origin} now names another server, which takes a restart to use"
                    );
                }),
                Err(error) => tracing::debug!("keeping the earlier configuration: {error}"),
            }
            held.clone()
        };
        build(config).map_err(|why| ConnectError(format!("{}: {why}", self.origin)))
    }
}

fn build(mut config: Config) -> Result<Client, String> {
    let token = Token::take(&mut config.auth_info)?.map(|token| Arc::new(Mutex::new(token)));
    let authorize = MapRequestLayer::new(move |mut request: Request<Body>| {
        if let Some(token) = &token {
            request
                .headers_mut()
                .insert(AUTHORIZATION, lock(token).current());
        }
        request
    });
    let builder = ClientBuilder::try_from(config);
    let builder = builder.map_err(|error| explain(&error).unwrap_or_else(|| describe(&error)))?;
    Ok(builder.with_layer(&authorize).build())
}

/// A bearer token by client-go's rules, which are not kube's: white space around it is dropped, and
/// `tokenFile` outranks `token`.
struct Token {
    header: HeaderValue,
    file: Option<PathBuf>,
    read: Instant,
}

impl Token {
    fn take(user: &mut AuthInfo) -> Result<Option<Self>, String> {
        let inline = (user.token.take()).filter(|token| !token.expose_secret().is_empty());
        let inline = inline.map(|token| bearer(token.expose_secret()));
        let file = user.token_file.take().filter(|path| !path.is_empty());
        let file = file.map(PathBuf::from);
        let header = match (file.as_deref().map(read_token), inline) {
            (None, None) => return Ok(None),
            (Some(Ok(header)), _) | (_, Some(Ok(header))) => header,
            (Some(Err(why)), _) => return Err(why),
            (None, Some(Err(why))) => return Err(format!("its token {why}")),
        };
        user.exec = None;
        Ok(Some(Self {
            header,
            file,
            read: Instant::now(),
        }))
    }

    /// The last token that was read outlasts its file.
    fn current(&mut self) -> HeaderValue {
        if self.read.elapsed() >= TOKEN_FILE_PERIOD {
            self.read = Instant::now();
            if let Some(Ok(header)) = self.file.as_deref().map(read_token) {
                self.header = header;
            }
        }
        self.header.clone()
    }
}

fn read_token(path: &Path) -> Result<HeaderValue, String> {
    let name = path.display();
    let text = fs::read_to_string(path).map_err(|error| format!("token file {name}: {error}"))?;
    bearer(&text).map_err(|why| format!("token file {name} {why}"))
}

fn bearer(token: &str) -> Result<HeaderValue, &'static str> {
    let token = Some(token.trim()).filter(|token| !token.is_empty());
    let header = HeaderValue::try_from(format!("Bearer {}", token.ok_or("is empty")?));
    let mut header = header.map_err(|_| "holds a line break or a control character")?;
    header.set_sensitive(true);
    Ok(header)
}

/// An error and its causes, with those that an I/O error wraps and does not give as its source.
fn causes<'e>(error: &'e (dyn Error + 'static)) -> impl Iterator<Item = &'e (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| {
        match error.downcast_ref::<io::Error>() {
            Some(error) => error.get_ref().map(|inner| inner as _),
            None => (*error).source(),
        }
    })
}

fn cause<'e, E: Error + 'static>(error: &'e (dyn Error + 'static)) -> Option<&'e E> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

/// Whether no credentials could be had, so that nothing was sent.
pub(super) fn are_missing(error: &(dyn Error + 'static)) -> bool {
    cause::<AuthError>(error).is_some()
}

/// Whether one side would not accept the other's certificate, which a new kubeconfig may fix.
pub(super) fn failed_handshake(error: &(dyn Error + 'static)) -> bool {
    cause::<rustls::Error>(error).is_some()
}

/// The real cause, where the libraries' own words hide it or could quote a secret.
pub(super) fn explain(error: &(dyn Error + 'static)) -> Option<String> {
    if let Some(AuthError::AuthExecRun { cmd, out }) = cause(error) {
        let said = String::from_utf8_lossy(&out.stderr);
        let said = said.lines().rfind(|line| !line.trim().is_empty());
        let said = said.map(|line| format!(": {line}")).unwrap_or_default();
        return Some(format!(
            "the credential plugin {cmd} failed ({}){said}",
            out.status
        ));
    }
    if let Some(AuthError::AuthExecParse(_)) = cause(error) {
        return Some("the credential plugin printed no ExecCredential".into());
    }
    let is_own = matches!(cause(error), Some(RustlsTlsError::InvalidPrivateKey(_)));
    let whose = if is_own { "client" } else { "server's" };
    match cause(error)? {
        rustls::Error::InvalidCertificate(CertificateError::Other(other))
            if other.to_string().contains("UnsupportedCertVersion") =>
        {
            Some(format!(
                "the {whose} certificate is X.509 version 1, and only version 3 is supported; issue it again with an extension, such as extendedKeyUsage"
            ))
        }
        rustls::Error::InconsistentKeys(_) => {
            Some("the client key is not that of the client certificate".into())
        }
        rustls::Error::General(_) if is_own => Some(format!(
            "the client key is damaged or of an unsupported type, such as P-521; use {KEY_TYPES}"
        )),
        rustls::Error::AlertReceived(AlertDescription::HandshakeFailure) => Some(format!(
            "the server refused the TLS handshake, as it does if its key is of an unsupported type such as P-521; that key must be {KEY_TYPES}"
        )),
        rustls::Error::InvalidCertificate(
            CertificateError::UnsupportedSignatureAlgorithmContext { .. }
            | CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. },
        ) => Some(format!(
            "the server's certificate is signed in an unsupported way, such as with a P-521 key; its authority's key must be {KEY_TYPES}"
        )),
        _ => None,
    }
}
