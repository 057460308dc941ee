//! The tables that PostgreSQL finds in `pg_catalog`, before it searches its path.

/// Whether a name in lower case is that of one of PostgreSQL's own tables or views. Users' may start with `pg_` too.
pub fn is_postgres_catalog(name: &str) -> bool {
    const NAMES: &str = "aggregate aios am amop amproc attrdef attribute auth_members authid cast class collation config \
        constraint conversion cursors database db_role_setting default_acl depend description enum event_trigger extension \
        external_schema file_settings group hba_file_rules ident_file_mappings index indexes inherits init_privs language \
        largeobject largeobject_metadata library locks matviews namespace opclass operator opfamily parameter_acl \
        partitioned_table policies policy proc range rewrite roles rules seclabel seclabels sequence sequences settings \
        shadow shdepend shdescription shseclabel stats table_def tables tablespace transform trigger type user views wait_events \
        attribute_info class_info database_info proc_info user_info";
    const FAMILIES: &str = "stat_ statio_ statistic stats_ available_ backend_ foreign_ prepared_ publication replication_ \
        shmem_ subscription timezone_ ts_ user_mapping buffercache";
    name.strip_prefix("pg_").is_some_and(|rest| {
        NAMES.split(' ').any(|known| known == rest) || FAMILIES.split(' ').any(|start| rest.starts_with(start))
    })
}
