{# What dbt's own macros mean for lineage. Their SQL reads the same columns as an adapter's, and need not run. #}

{% macro generate_database_name(custom_database_name=none, node=none) %}
    {{ return(adapter.dispatch('generate_database_name', 'dbt')(custom_database_name, node)) }}
{% endmacro %}
{% macro generate_schema_name(custom_schema_name=none, node=none) %}
    {{ return(adapter.dispatch('generate_schema_name', 'dbt')(custom_schema_name, node)) }}
{% endmacro %}
{% macro generate_alias_name(custom_alias_name=none, node=none) %}
    {{ return(adapter.dispatch('generate_alias_name', 'dbt')(custom_alias_name, node)) }}
{% endmacro %}

{% macro default__generate_database_name(custom=none, node=none) %}
    {{ return(target.database if custom is none else custom) }}
{% endmacro %}
{% macro default__generate_schema_name(custom=none, node=none) %}
    {{ return(target.schema if custom is none else target.schema ~ '_' ~ custom | trim) }}
{% endmacro %}
{% macro generate_schema_name_for_env(custom_schema_name, node) %}
    {{ return(custom_schema_name | trim if custom_schema_name and target.name == 'prod' else target.schema) }}
{% endmacro %}
{% macro default__generate_alias_name(custom=none, node=none) %}
    {% set suffix = '_v' ~ node.version | replace('.', '_') if node.version else '' %}
    {{ return(custom | trim if custom else node.name ~ suffix) }}
{% endmacro %}

{% macro get_columns_in_relation(relation) %}{{ return(adapter.get_columns_in_relation(relation)) }}{% endmacro %}
{% macro load_relation(relation) %}
    {{ return(adapter.get_relation(relation.database, relation.schema, relation.identifier)) }}
{% endmacro %}
{% macro load_cached_relation(relation) %}{{ return(load_relation(relation)) }}{% endmacro %}
{% macro make_temp_relation(base_relation, suffix='__dbt_tmp') %}
    {{ return(base_relation.incorporate(path={'identifier': base_relation.identifier ~ suffix})) }}
{% endmacro %}
{% macro should_full_refresh() %}{{ return(execute and not is_incremental()) }}{% endmacro %}
{% macro set_sql_header(config) %}{% do lineage.depends_on('sql_header', caller() ~ '\n' if caller is defined) %}{% endmacro %}
{% macro get_quoted_csv(column_names) %}
    {%- for name in column_names %}{{ adapter.quote(name) }}{{ ', ' if not loop.last }}{% endfor -%}
{% endmacro %}
{% macro before_begin(sql) %}{{ sql }}{% endmacro %}
{% macro in_transaction(sql) %}{{ sql }}{% endmacro %}
{% macro after_commit(sql) %}{{ sql }}{% endmacro %}

{% macro type_string() %}{{ 'string' if target.type in ('bigquery', 'spark', 'databricks') else 'text' }}{% endmacro %}
{% macro type_timestamp() %}timestamp{% endmacro %}
{% macro type_float() %}{{ 'float64' if target.type == 'bigquery' else 'float' }}{% endmacro %}
{% macro type_numeric() %}numeric(28, 6){% endmacro %}
{% macro type_bigint() %}bigint{% endmacro %}
{% macro type_int() %}integer{% endmacro %}
{% macro type_boolean() %}boolean{% endmacro %}

{% macro cast(field, type) %}cast({{ field }} as {{ type }}){% endmacro %}
{% macro safe_cast(field, type) %}cast({{ field }} as {{ type }}){% endmacro %}
{% macro cast_bool_to_text(field) %}cast({{ field }} as {{ dbt.type_string() }}){% endmacro %}
{% macro string_literal(value) %}'{{ value }}'{% endmacro %}
{% macro escape_single_quotes(expression) %}{{ expression | replace("'", "''") }}{% endmacro %}
{% macro equals(expr1, expr2) %}({{ expr1 }} is not distinct from {{ expr2 }}){% endmacro %}
{% macro except() %}except{{ ' distinct' if target.type == 'bigquery' }}{% endmacro %}
{% macro intersect() %}intersect{{ ' distinct' if target.type == 'bigquery' }}{% endmacro %}

{% macro concat(fields) %}concat({{ fields | join(', ') }}){% endmacro %}
{% macro hash(field) %}md5(cast({{ field }} as {{ dbt.type_string() }})){% endmacro %}
{% macro length(expression) %}length({{ expression }}){% endmacro %}
{% macro position(substring_text, string_text) %}strpos({{ string_text }}, {{ substring_text }}){% endmacro %}
{% macro replace(field, old_chars, new_chars) %}replace({{ field }}, {{ old_chars }}, {{ new_chars }}){% endmacro %}
{% macro right(string_text, length_expression) %}right({{ string_text }}, {{ length_expression }}){% endmacro %}
{% macro split_part(string_text, delimiter_text, part_number) -%}
    split_part({{ string_text }}, {{ delimiter_text }}, {{ part_number }})
{%- endmacro %}

{% macro any_value(expression) %}any_value({{ expression }}){% endmacro %}
{% macro bool_or(expression) %}bool_or({{ expression }}){% endmacro %}
{% macro listagg(measure, delimiter_text="','", order_by_clause=none, limit_num=none) -%}
    {% if limit_num %}{% do lineage.depends_on('listagg limit_num', limit_num) %}{% endif -%}
    string_agg({{ measure }}, {{ delimiter_text }} {{ order_by_clause or '' }})
{%- endmacro %}

{% macro array_construct(inputs=[], data_type=none) -%}
    {% if data_type %}{% do lineage.depends_on('array_construct data_type', data_type) %}{% endif -%}
    array_construct({{ inputs | join(', ') }})
{%- endmacro %}
{% macro array_append(array, new_element) %}array_append({{ array }}, {{ new_element }}){% endmacro %}
{% macro array_concat(array_1, array_2) %}array_cat({{ array_1 }}, {{ array_2 }}){% endmacro %}

{% macro current_timestamp() %}current_timestamp{% endmacro %}
{% macro current_timestamp_backcompat() %}current_timestamp{% endmacro %}
{% macro current_timestamp_in_utc() %}current_timestamp{% endmacro %}
{% macro current_timestamp_in_utc_backcompat() %}current_timestamp{% endmacro %}
{% macro snapshot_get_time() %}current_timestamp{% endmacro %}
{% macro date(year, month, day) %}cast('{{ year }}-{{ month }}-{{ day }}' as date){% endmacro %}

{% macro date_trunc(datepart, date) -%}
    {% if target.type == 'bigquery' -%}
        timestamp_trunc(cast({{ date }} as timestamp), {{ datepart }})
    {%- else -%}
        date_trunc('{{ datepart | replace("'", '') }}', {{ date }})
    {%- endif %}
{%- endmacro %}

{% macro dateadd(datepart, interval, from_date_or_timestamp) -%}
    {% if target.type == 'bigquery' -%}
        datetime_add(cast({{ from_date_or_timestamp }} as datetime), interval {{ interval }} {{ datepart }})
    {%- else -%}
        dateadd('{{ datepart | replace("'", '') }}', {{ interval }}, {{ from_date_or_timestamp }})
    {%- endif %}
{%- endmacro %}

{% macro datediff(first_date, second_date, datepart) -%}
    {% if target.type == 'bigquery' -%}
        datetime_diff(cast({{ second_date }} as datetime), cast({{ first_date }} as datetime), {{ datepart }})
    {%- else -%}
        datediff('{{ datepart | replace("'", '') }}', {{ first_date }}, {{ second_date }})
    {%- endif %}
{%- endmacro %}

{% macro last_day(date, datepart) -%}
    cast({{ dbt.dateadd('day', -1, dbt.dateadd(datepart, 1, dbt.date_trunc(datepart, date))) }} as date)
{%- endmacro %}

{% macro generate_series(upper_bound) -%}
    select n as generated_number from (select 1 as n) as numbers where n <= {{ upper_bound if upper_bound is number else 1 }}
{%- endmacro %}

{% macro date_spine(datepart, start_date, end_date) -%}
    select date_{{ datepart }}
    from (select {{ dbt.dateadd(datepart, 'n', start_date) }} as date_{{ datepart }} from (select 0 as n) as steps) as spine
    where date_{{ datepart }} <= {{ end_date }}
{%- endmacro %}
