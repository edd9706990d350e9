//! The table's way from its first shape to its last, by the same changes in a random order.

use diesel::PgConnection;
use diesel::connection::SimpleConnection;
use protobase::__private::{Descriptor, Schemas, install};
use protobase::prelude::*;

pub const TABLE: &str = "create type stage as enum ('draft', 'live');
    create table things (id int, name text, nick text, level bool not null, stage stage not null,
        constraint key primary key (id));
    create unique index on things (id)";

/// A row's `uid` is its `id` plus this, so that the oracle knows a record under either key.
pub const UID_OFFSET: i32 = 5;

pub mod first {
    use protobase::prelude::*;

    diesel::table! {
        things (id) { id -> Int4, name -> Nullable<Text>, nick -> Nullable<Text>, level -> Bool, stage -> Text }
    }

    #[derive(Debug, Clone, Field, diesel::types::Enum)]
    #[diesel(sql_type = diesel::sql_types::Text, rename_all = "snake_case")]
    pub enum Stage {
        Draft,
        Live,
    }

    #[derive(Resource)]
    #[diesel(table_name = things)]
    #[resource(history)]
    #[events(crud)]
    #[allow(dead_code)]
    pub struct Thing {
        id: i32,
        name: Option<String>,
        nick: Option<String>,
        level: bool,
        stage: Stage,
    }
}

pub mod last {
    use protobase::prelude::*;

    diesel::table! {
        things (uid) {
            id -> Int4, title -> Nullable<Text>, nick -> Text, level -> Int4, stage -> Text, rank -> Int4, uid -> Int4
        }
    }

    #[derive(Debug, Clone, Field, diesel::types::Enum)]
    #[diesel(sql_type = diesel::sql_types::Text, rename_all = "snake_case")]
    pub enum Stage {
        #[field(was = "draft")]
        Pending,
        Live,
    }

    #[derive(Resource)]
    #[diesel(table_name = things)]
    #[resource(history)]
    #[events(crud)]
    #[allow(dead_code)]
    pub struct Thing {
        pub id: i32,
        #[resource(was = "name")]
        pub title: Option<String>,
        #[resource(default = "anon")]
        pub nick: String,
        pub level: i32,
        pub stage: Stage,
        pub rank: i32,
        #[resource(default = 0)]
        pub uid: i32,
    }
}

/// Each is numbered as its field in the last model.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Alteration {
    Rename = 1,
    SetNotNull,
    Retype,
    RenameLabel,
    Add,
    ChangeKey,
}

use Alteration::*;

impl Alteration {
    fn sql(self) -> String {
        match self {
            Rename => "alter table things rename name to title".into(),
            SetNotNull => "update things set nick = 'anon' where nick is null;
                alter table things alter nick set not null"
                .into(),
            Retype => "alter table things alter level type int using level::int".into(),
            RenameLabel => "alter type stage rename value 'draft' to 'pending'".into(),
            Add => "alter table things add rank int not null default 4".into(),
            ChangeKey => format!(
                "alter table things add uid int generated always as (id + {UID_OFFSET}) stored,
                 drop constraint key, add primary key (uid)"
            ),
        }
    }
}

pub struct Schema {
    order: Vec<Alteration>,
    /// How many of them the table has had, and how many of those the triggers know.
    altered: usize,
    migrated: usize,
    row_triggers: bool,
}

impl Schema {
    pub fn new(seed: u64, row_triggers: bool) -> Self {
        let mut order = vec![Rename, SetNotNull, Retype, RenameLabel, Add, ChangeKey];
        fastrand::Rng::with_seed(seed).shuffle(&mut order);
        Self { order, altered: 0, migrated: 0, row_triggers }
    }

    pub fn has(&self, alteration: Alteration) -> bool {
        self.order[..self.altered].contains(&alteration)
    }

    pub fn captures(&self, alteration: Alteration) -> bool {
        self.order[..self.migrated].contains(&alteration)
    }

    pub fn is_final(&self) -> bool {
        self.migrated == self.order.len()
    }

    pub fn is_migrated(&self) -> bool {
        self.migrated == self.altered
    }

    /// Makes the next change to the table, if any is left.
    pub fn alter(&mut self, conn: &mut PgConnection) -> Option<Alteration> {
        let alteration = *self.order.get(self.altered)?;
        conn.batch_execute(&alteration.sql()).unwrap();
        self.altered += 1;
        Some(alteration)
    }

    /// Gives the table the triggers of the model that fits it now.
    pub fn migrate(&mut self, conn: &mut PgConnection) {
        let (first, last) = (first::Thing::descriptor(), last::Thing::descriptor());
        let has_changed = |place| self.order[..self.altered].iter().any(|it| *it as usize == place);
        let fields = (0..last.fields.len())
            .filter_map(|place| if has_changed(place) { last } else { first }.fields.get(place));
        let descriptor = Descriptor {
            fields: fields.cloned().collect(),
            row_triggers: self.row_triggers,
            ..if self.has(ChangeKey) { last } else { first }.clone()
        };
        install(conn, &Schemas::default(), &[descriptor], None).unwrap();
        self.migrated = self.altered;
    }
}
