-- Every character of the database's encoding past ASCII, with the UTF-8 that the server makes of it.
DO $$
DECLARE
    encoding name := getdatabaseencoding();
    code bytea;
    utf8 bytea;
    pairs text[] := '{}';
BEGIN
    FOR code IN
        WITH high AS (SELECT decode(to_hex(b), 'hex') AS byte, b FROM generate_series(128, 255) b),
        two AS (SELECT x.byte || y.byte AS bytes FROM high x, high y WHERE encoding LIKE 'EUC%' AND y.b > 160)
        SELECT byte FROM high
        UNION ALL SELECT bytes FROM two
        UNION ALL SELECT decode('8f', 'hex') || bytes FROM two WHERE encoding LIKE 'EUC_J%'
        UNION ALL SELECT decode('8e', 'hex') || byte || bytes FROM high, two
        WHERE encoding = 'EUC_TW' AND b BETWEEN 161 AND 167
    LOOP
        BEGIN
            utf8 := convert(code, encoding, 'UTF8');
        EXCEPTION WHEN data_exception THEN
            CONTINUE;
        END;
        pairs := array_append(pairs, encode(code, 'hex') || ':' || encode(utf8, 'hex'));
    END LOOP;
    PERFORM set_config('pgwitness.characters', array_to_string(pairs, ' '), true);
END
$$;
SELECT split_part(pair, ':', 1), split_part(pair, ':', 2)
FROM string_to_table(current_setting('pgwitness.characters'), ' ') pair
