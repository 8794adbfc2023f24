//! The system catalogs that walscan follows, and their columns in each major.

use crate::pg::tuple::{Align, Storage};
use crate::pg::{Layout, Major, Oid};

/// A column of a catalog, and the majors that have it at this position.
pub(in crate::catalog) struct CatalogColumn {
    pub(in crate::catalog) name: &'static str,
    pub(in crate::catalog) storage: Storage,
    since: Major,
    until: Major,
}

const BOOL: Storage = Storage { len: 1, align: Align::Char };
const CHAR: Storage = BOOL;
const INT2: Storage = Storage { len: 2, align: Align::Short };
const INT4: Storage = Storage { len: 4, align: Align::Int };
const OID: Storage = INT4;
const TIME: Storage = Storage { len: 8, align: Align::Double };
const NAME: Storage = Storage { len: 64, align: Align::Char };
const VAR: Storage = Storage { len: -1, align: Align::Int };
/// `anyarray`, and `aclitem[]` since privileges became 64 bits wide.
const VAR8: Storage = Storage { len: -1, align: Align::Double };

macro_rules! catalogs {
    ($($variant:ident = $table:ident {
        $($name:ident $storage:ident $(since $since:literal)? $(until $until:literal)?),* $(,)?
    })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) enum Catalog { $($variant),* }

        impl Catalog {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            #[cfg(test)]
            pub(super) fn name(self) -> &'static str {
                match self { $(Self::$variant => stringify!($table)),* }
            }

            fn all_columns(self) -> &'static [CatalogColumn] {
                match self { $(Self::$variant => &[$(CatalogColumn {
                    name: stringify!($name),
                    storage: $storage,
                    since: [$($since,)? Major::MIN][0],
                    until: [$($until,)? Major::MAX][0],
                }),*]),* }
            }
        }
    };
}

catalogs! {
    Class = pg_class {
        oid OID, relname NAME, relnamespace OID, reltype OID, reloftype OID, relowner OID,
        relam OID, relfilenode OID, reltablespace OID, relpages INT4, reltuples INT4,
        relallvisible INT4, relallfrozen INT4 since 18, reltoastrelid OID, relhasindex BOOL,
        relisshared BOOL, relpersistence CHAR, relkind CHAR, relnatts INT2, relchecks INT2,
        relhasrules BOOL, relhastriggers BOOL, relhassubclass BOOL, relrowsecurity BOOL,
        relforcerowsecurity BOOL, relispopulated BOOL, relreplident CHAR, relispartition BOOL,
        relrewrite OID, relfrozenxid INT4, relminmxid INT4, relacl VAR until 15,
        relacl VAR8 since 16, reloptions VAR, relpartbound VAR,
    }
    Attribute = pg_attribute {
        attrelid OID, attname NAME, atttypid OID, attstattarget INT4 until 15, attlen INT2,
        attnum INT2, attndims INT4 until 15, attcacheoff INT4 until 17, atttypmod INT4,
        attndims INT2 since 16, attbyval BOOL, attstorage CHAR until 13, attalign CHAR,
        attstorage CHAR since 14, attcompression CHAR since 14, attnotnull BOOL, atthasdef BOOL,
        atthasmissing BOOL, attidentity CHAR, attgenerated CHAR, attisdropped BOOL,
        attislocal BOOL, attinhcount INT4 until 15, attinhcount INT2 since 16,
        attstattarget INT2 since 16 until 16, attcollation OID, attstattarget INT2 since 17,
        attacl VAR until 15, attacl VAR8 since 16, attoptions VAR, attfdwoptions VAR,
        attmissingval VAR8,
    }
    Type = pg_type {
        oid OID, typname NAME, typnamespace OID, typowner OID, typlen INT2, typbyval BOOL,
        typtype CHAR, typcategory CHAR, typispreferred BOOL, typisdefined BOOL, typdelim CHAR,
        typrelid OID, typsubscript OID since 14, typelem OID, typarray OID, typinput OID,
        typoutput OID, typreceive OID, typsend OID, typmodin OID, typmodout OID, typanalyze OID,
        typalign CHAR, typstorage CHAR, typnotnull BOOL, typbasetype OID, typtypmod INT4,
        typndims INT4, typcollation OID, typdefaultbin VAR, typdefault VAR, typacl VAR until 15,
        typacl VAR8 since 16,
    }
    Function = pg_proc {
        oid OID, proname NAME, pronamespace OID, proowner OID, prolang OID, procost INT4,
        prorows INT4, provariadic OID, prosupport OID, prokind CHAR, prosecdef BOOL,
        proleakproof BOOL, proisstrict BOOL, proretset BOOL, provolatile CHAR, proparallel CHAR,
        pronargs INT2, pronargdefaults INT2, prorettype OID, proargtypes VAR, proallargtypes VAR,
        proargmodes VAR, proargnames VAR, proargdefaults VAR, protrftypes VAR, prosrc VAR,
        probin VAR, prosqlbody VAR since 14, proconfig VAR, proacl VAR until 15,
        proacl VAR8 since 16,
    }
    Enum = pg_enum { oid OID, enumtypid OID, enumsortorder INT4, enumlabel NAME }
    Range = pg_range {
        rngtypid OID, rngsubtype OID, rngmultitypid OID since 14, rngcollation OID, rngsubopc OID,
        rngcanonical OID, rngsubdiff OID,
    }
    Namespace = pg_namespace {
        oid OID, nspname NAME, nspowner OID, nspacl VAR until 15, nspacl VAR8 since 16,
    }
    Index = pg_index {
        indexrelid OID, indrelid OID, indnatts INT2, indnkeyatts INT2, indisunique BOOL,
        indnullsnotdistinct BOOL since 15, indisprimary BOOL, indisexclusion BOOL,
        indimmediate BOOL, indisclustered BOOL, indisvalid BOOL, indcheckxmin BOOL,
        indisready BOOL, indislive BOOL, indisreplident BOOL, indkey VAR, indcollation VAR,
        indclass VAR, indoption VAR, indexprs VAR, indpred VAR,
    }
    Inherits = pg_inherits {
        inhrelid OID, inhparent OID, inhseqno INT4, inhdetachpending BOOL since 14,
    }
    Constraint = pg_constraint {
        oid OID, conname NAME, connamespace OID, contype CHAR, condeferrable BOOL,
        condeferred BOOL, conenforced BOOL since 18, convalidated BOOL, conrelid OID, contypid OID,
        conindid OID, conparentid OID, confrelid OID, confupdtype CHAR, confdeltype CHAR,
        confmatchtype CHAR, conislocal BOOL, coninhcount INT4 until 15, coninhcount INT2 since 16,
        connoinherit BOOL, conperiod BOOL since 18, conkey VAR, confkey VAR, conpfeqop VAR,
        conppeqop VAR, conffeqop VAR, confdelsetcols VAR since 15, conexclop VAR, conbin VAR,
    }
    ColumnDefault = pg_attrdef { oid OID, adrelid OID, adnum INT2, adbin VAR }
    Trigger = pg_trigger {
        oid OID, tgrelid OID, tgparentid OID, tgname NAME, tgfoid OID, tgtype INT2, tgenabled CHAR,
        tgisinternal BOOL, tgconstrrelid OID, tgconstrindid OID, tgconstraint OID,
        tgdeferrable BOOL, tginitdeferred BOOL, tgnargs INT2, tgattr VAR, tgargs VAR, tgqual VAR,
        tgoldtable NAME, tgnewtable NAME,
    }
    Rule = pg_rewrite {
        oid OID, rulename NAME, ev_class OID, ev_type CHAR, ev_enabled CHAR, is_instead BOOL,
        ev_qual VAR, ev_action VAR,
    }
    Publication = pg_publication {
        oid OID, pubname NAME, pubowner OID, puballtables BOOL, pubinsert BOOL, pubupdate BOOL,
        pubdelete BOOL, pubtruncate BOOL, pubviaroot BOOL, pubgencols CHAR since 18,
    }
    PublishedTable = pg_publication_rel {
        oid OID, prpubid OID, prrelid OID, prqual VAR since 15, prattrs VAR since 15,
    }
    PublishedSchema = pg_publication_namespace {
        oid OID since 15, pnpubid OID since 15, pnnspid OID since 15,
    }
    Database = pg_database {
        oid OID, datname NAME, datdba OID, encoding INT4, datcollate NAME until 14,
        datctype NAME until 14, datlocprovider CHAR since 15, datistemplate BOOL,
        datallowconn BOOL, dathasloginevt BOOL since 17, datconnlimit INT4,
        datlastsysoid OID until 14, datfrozenxid INT4, datminmxid INT4, dattablespace OID,
        datcollate VAR since 15, datctype VAR since 15, datlocale VAR since 15,
        daticurules VAR since 16, datcollversion VAR since 15, datacl VAR until 15,
        datacl VAR8 since 16,
    }
    Policy = pg_policy {
        oid OID, polname NAME, polrelid OID, polcmd CHAR, polpermissive BOOL, polroles VAR,
        polqual VAR, polwithcheck VAR,
    }
    Role = pg_authid {
        oid OID, rolname NAME, rolsuper BOOL, rolinherit BOOL, rolcreaterole BOOL, rolcreatedb BOOL,
        rolcanlogin BOOL, rolreplication BOOL, rolbypassrls BOOL, rolconnlimit INT4,
        rolpassword VAR, rolvaliduntil TIME,
    }
    RoleMember = pg_auth_members {
        oid OID since 16, roleid OID, member OID, grantor OID, admin_option BOOL,
        inherit_option BOOL since 16, set_option BOOL since 16,
    }
    Operator = pg_operator {
        oid OID, oprname NAME, oprnamespace OID, oprowner OID, oprkind CHAR, oprcanmerge BOOL,
        oprcanhash BOOL, oprleft OID, oprright OID, oprresult OID, oprcom OID, oprnegate OID,
        oprcode OID, oprrest OID, oprjoin OID,
    }
    Collation = pg_collation {
        oid OID, collname NAME, collnamespace OID, collowner OID, collprovider CHAR,
        collisdeterministic BOOL, collencoding INT4, collcollate NAME until 14,
        collctype NAME until 14, collcollate VAR since 15, collctype VAR since 15,
        colllocale VAR since 15, collicurules VAR since 16, collversion VAR,
    }
    OperatorClass = pg_opclass {
        oid OID, opcmethod OID, opcname NAME, opcnamespace OID, opcowner OID, opcfamily OID,
        opcintype OID, opcdefault BOOL, opckeytype OID,
    }
    SupportFunction = pg_amproc {
        oid OID, amprocfamily OID, amproclefttype OID, amprocrighttype OID, amprocnum INT2,
        amproc OID,
    }
    TextSearchConfig = pg_ts_config {
        oid OID, cfgname NAME, cfgnamespace OID, cfgowner OID, cfgparser OID,
    }
    TextSearchDictionary = pg_ts_dict {
        oid OID, dictname NAME, dictnamespace OID, dictowner OID, dicttemplate OID,
        dictinitoption VAR,
    }
    Origin = pg_replication_origin { roident OID, roname VAR }
    Chunk = pg_toast { chunk_id OID, chunk_seq INT4, chunk_data VAR }
}

impl Catalog {
    /// Whether its rows belong to the cluster, and not to one database.
    pub(crate) fn is_shared(self) -> bool {
        matches!(self, Self::Database | Self::Role | Self::RoleMember | Self::Origin)
    }

    /// The database under which a reader in `database` finds its rows.
    pub(crate) fn home(self, database: Oid) -> Oid {
        if self.is_shared() { Oid::INVALID } else { database }
    }

    /// Whether tables cannot be named, chosen or described without it. A copy of a data directory
    /// or a catalog file may lack the others.
    pub(in crate::catalog) fn describes_tables(self) -> bool {
        use Catalog::*;
        matches!(
            self,
            Class
                | Attribute
                | Type
                | Enum
                | Range
                | Namespace
                | Index
                | Inherits
                | Constraint
                | ColumnDefault
                | Trigger
                | Publication
                | PublishedTable
                | PublishedSchema
                | Database
        )
    }

    /// The columns in the order in which a tuple holds them. None, if the major lacks the catalog.
    pub(in crate::catalog) fn columns(
        self,
        layout: &Layout,
    ) -> impl Iterator<Item = &'static CatalogColumn> + use<> {
        let major = layout.major;
        self.all_columns()
            .iter()
            .filter(move |column| (column.since..=column.until).contains(&major))
    }
}
