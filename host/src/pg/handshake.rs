//! Start-up and authentication of a replication connection, which tokio-postgres cannot make.

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::{md5_hash, sasl};
use postgres_protocol::message::backend::{ErrorFields, Message};
use postgres_protocol::message::frontend;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::channel::Channel;
use super::dsn::ChannelBinding;
use super::{Dsn, Error};

pub const NO_PASSWORD: &str =
    "the server asks for a password; put it in the DSN, PGPASSWORD or ~/.pgpass";

/// A connection in the ordinary request and response mode.
pub struct Wire {
    pub channel: Channel,
    pub received: BytesMut,
}

impl Wire {
    pub async fn send(
        &mut self,
        write: impl FnOnce(&mut BytesMut) -> std::io::Result<()>,
    ) -> Result<(), Error> {
        let mut message = BytesMut::new();
        write(&mut message)?;
        self.channel.write_all(&message).await?;
        Ok(self.channel.flush().await?)
    }

    pub async fn read_more(&mut self) -> Result<(), Error> {
        self.received.reserve(4096);
        match self.channel.read_buf(&mut self.received).await? {
            0 => Err(closed()),
            _ => Ok(()),
        }
    }

    async fn receive(&mut self) -> Result<Message, Error> {
        loop {
            match Message::parse(&mut self.received)? {
                Some(Message::ErrorResponse(body)) => return Err(server_error(body.fields())),
                Some(
                    Message::NoticeResponse(_)
                    | Message::ParameterStatus(_)
                    | Message::BackendKeyData(_),
                ) => {}
                Some(message) => return Ok(message),
                None => self.read_more().await?,
            }
        }
    }

    pub async fn start(
        channel: Channel,
        dsn: &Dsn,
        password: Option<&str>,
        parameters: &[(&str, &str)],
    ) -> Result<Self, Error> {
        let mut wire = Self { channel, received: BytesMut::new() };
        wire.send(|out| frontend::startup_message(parameters.iter().copied(), out)).await?;
        let password = || password.map(str::as_bytes).ok_or(Error::Refused(NO_PASSWORD.into()));
        let request = wire.receive().await?;
        if dsn.channel_binding == ChannelBinding::Require
            && !matches!(request, Message::AuthenticationSasl(_))
        {
            return Err(no_binding());
        }
        match request {
            Message::AuthenticationOk => {}
            Message::AuthenticationCleartextPassword => {
                let password = password()?;
                wire.send(|out| frontend::password_message(password, out)).await?;
            }
            Message::AuthenticationMd5Password(body) => {
                let hash = md5_hash(dsn.user.as_bytes(), password()?, body.salt());
                wire.send(|out| frontend::password_message(hash.as_bytes(), out)).await?;
            }
            Message::AuthenticationSasl(body) => {
                let offers_plus = body.mechanisms().any(|name| Ok(name == sasl::SCRAM_SHA_256_PLUS))?;
                wire.scram(dsn, password()?, offers_plus).await?;
            }
            _ => return Err(Error::Refused("the server asks for an authentication method other than SCRAM, MD5, password or certificate".into())),
        }
        while !matches!(wire.receive().await?, Message::ReadyForQuery(_)) {}
        Ok(wire)
    }

    async fn scram(&mut self, dsn: &Dsn, password: &[u8], offers_plus: bool) -> Result<(), Error> {
        let hash = self
            .channel
            .end_point_hash
            .clone()
            .filter(|_| dsn.channel_binding != ChannelBinding::Disable);
        let (mechanism, binding) = match hash {
            Some(hash) if offers_plus => {
                (sasl::SCRAM_SHA_256_PLUS, sasl::ChannelBinding::tls_server_end_point(hash))
            }
            _ if dsn.channel_binding == ChannelBinding::Require => return Err(no_binding()),
            Some(_) => (sasl::SCRAM_SHA_256, sasl::ChannelBinding::unrequested()),
            None => (sasl::SCRAM_SHA_256, sasl::ChannelBinding::unsupported()),
        };
        let failed =
            || Error::Refused("the server did not prove that it knows the password".into());
        let mut scram = sasl::ScramSha256::new(password, binding);
        self.send(|out| frontend::sasl_initial_response(mechanism, scram.message(), out)).await?;
        let Message::AuthenticationSaslContinue(challenge) = self.receive().await? else {
            return Err(failed());
        };
        scram.update(challenge.data()).map_err(|_| failed())?;
        self.send(|out| frontend::sasl_response(scram.message(), out)).await?;
        let Message::AuthenticationSaslFinal(proof) = self.receive().await? else {
            return Err(failed());
        };
        scram.finish(proof.data()).map_err(|_| failed())
    }

    /// Runs a command, and returns the values of its last row. If it fails, another can follow.
    pub async fn command(&mut self, command: &str) -> Result<Vec<String>, Error> {
        self.send(|out| frontend::query(command, out)).await?;
        let mut outcome = Ok(Vec::new());
        loop {
            match self.receive().await {
                Ok(Message::DataRow(row)) => {
                    let text = |range: Option<_>| {
                        Ok(String::from_utf8_lossy(&row.buffer()[range.unwrap_or(0..0)])
                            .into_owned())
                    };
                    outcome = Ok(row.ranges().map(text).collect()?);
                }
                Ok(Message::ReadyForQuery(_)) => return outcome,
                Ok(_) => {}
                Err(error @ Error::Server { .. }) => outcome = Err(error),
                // After a fatal error the server hangs up, and its words say more than that does.
                Err(error) => return outcome.and(Err(error)),
            }
        }
    }
}

pub fn closed() -> Error {
    Error::Connection("the server closed the connection".into())
}

fn no_binding() -> Error {
    Error::Refused(
        "the server does not offer SCRAM with channel binding, which channel_binding=require needs"
            .into(),
    )
}

/// Reads an error's or a notice's code and message.
pub fn server_error(mut fields: ErrorFields<'_>) -> Error {
    let (mut code, mut message) = (String::new(), String::new());
    while let Ok(Some(field)) = fields.next() {
        match field.type_() {
            b'C' => code = String::from_utf8_lossy(field.value_bytes()).into_owned(),
            b'M' => message = String::from_utf8_lossy(field.value_bytes()).into_owned(),
            _ => {}
        }
    }
    Error::Server { code, message }
}
