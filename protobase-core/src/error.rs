//! The library's error.

/// The result of a call into Protobase.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What user code may fail with: any error, or a string.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a call into Protobase failed. Each message names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The database differs from the resources, in each of these ways.
    #[error("the database is not up to date: {}. Run `cargo protobase migrate`", .0.join("; "))]
    NotMigrated(Vec<String>),
    /// A name, pattern, URL or option is wrong.
    #[error("{0}")]
    Invalid(String),
    /// A blocking listener failed or panicked, so the operation was undone. See [`Error::veto`].
    #[error("a listener of `{event}` refused: {error}")]
    #[non_exhaustive]
    Vetoed {
        /// The event's name, such as `before.Order.delete`.
        event: String,
        /// What the listener returned.
        error: BoxError,
    },
    /// Something stored cannot be read.
    #[error("{0}")]
    Stored(String),
    /// The database cannot be reached at its URL.
    #[error("cannot connect to the database: {0}")]
    Connection(String),
    /// The pool had no connection to give.
    #[error("cannot get a database connection: {0}")]
    Pool(diesel::r2d2::PoolError),
    /// A statement failed.
    #[error(transparent)]
    Database(#[from] diesel::result::Error),
}

// Not `#[from]`, which would make it the source too, and reporters would show it twice.
impl From<diesel::r2d2::PoolError> for Error {
    fn from(error: diesel::r2d2::PoolError) -> Self {
        Self::Pool(error)
    }
}

impl Error {
    /// The error that a listener returned, if this is a veto and that is an `E`.
    pub fn veto<E: std::error::Error + 'static>(&self) -> Option<&E> {
        match self {
            Self::Vetoed { error, .. } => error.downcast_ref(),
            _ => None,
        }
    }
}

/// What a caught panic said.
pub(crate) fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
