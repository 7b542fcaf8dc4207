-- What depends on the three roles, beyond the schema deedglass and the publication $1.
WITH roles AS (
    SELECT oid, rolname FROM pg_roles WHERE rolname IN ('deedglass_owner', 'deedglass_agent', 'deedglass_witness')
), uses AS (
    SELECT rolname, deptype, classid, objid,
           dbid = here.oid OR classid = 'pg_database'::regclass AND objid = here.oid AS is_here
    FROM pg_shdepend JOIN roles ON refclassid = 'pg_authid'::regclass AND refobjid = roles.oid,
         pg_database here
    WHERE datname = current_database() AND classid <> 'pg_auth_members'::regclass
), outside AS (
    SELECT DISTINCT rolname, grant_on.object, pg_get_userbyid(grant_on.owner) AS owner
    FROM uses LEFT JOIN LATERAL (
        SELECT CASE relkind WHEN 'S' THEN 'SEQUENCE ' ELSE '' END || oid::regclass::text, relowner
        FROM pg_class WHERE tableoid = classid AND oid = objid
        UNION ALL SELECT 'SCHEMA ' || quote_ident(nspname), nspowner FROM pg_namespace WHERE tableoid = classid AND oid = objid
        UNION ALL SELECT 'DATABASE ' || quote_ident(datname), datdba FROM pg_database WHERE tableoid = classid AND oid = objid
    ) grant_on (object, owner) ON is_here AND deptype = 'a'
    WHERE NOT is_here OR (classid, objid) NOT IN (
        SELECT tableoid, oid FROM pg_publication WHERE pubname = $1::name
        UNION ALL SELECT tableoid, oid FROM pg_namespace WHERE nspname = 'deedglass'
        UNION ALL SELECT classid, objid FROM pg_depend JOIN pg_namespace n ON refclassid = n.tableoid AND refobjid = n.oid
        WHERE nspname = 'deedglass')
)
SELECT json_build_object(
    'grants', ARRAY(
        SELECT json_build_object('role', rolname, 'object', object, 'owner', owner)
        FROM outside WHERE object IS NOT NULL ORDER BY rolname, object),
    'roles_in_use', ARRAY(SELECT DISTINCT rolname FROM outside WHERE object IS NULL),
    'dependents', ARRAY(
        SELECT pg_describe_object(used.classid, used.objid, 0)
        FROM pg_namespace n
        JOIN pg_depend member ON member.refclassid = n.tableoid AND member.refobjid = n.oid
        JOIN pg_depend used ON used.refclassid = member.classid AND used.refobjid = member.objid
        WHERE nspname = 'deedglass'
        -- What also goes with one of them, as the guard does, is not in the way.
        GROUP BY used.classid, used.objid HAVING bool_and(used.deptype = 'n')
        ORDER BY 1),
    'agents', ARRAY(
        SELECT DISTINCT pg_get_userbyid(member) FROM pg_auth_members m JOIN roles ON roleid = roles.oid
        WHERE rolname = 'deedglass_agent'
          AND coalesce((to_jsonb(m) ->> 'inherit_option')::bool OR (to_jsonb(m) ->> 'set_option')::bool, true))
)::text
