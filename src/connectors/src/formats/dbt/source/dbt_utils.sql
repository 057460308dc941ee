{#
What the common macros of dbt_utils mean for lineage, for a project that has not installed it.

`lineage.columns_of` gives the `names` of a table's columns that are known, and whether these `are_all`.
`lineage.depends_on` notes an argument that decides values and is not in the SQL given here.
#}

{% macro star(from, relation_alias=false, except=[], prefix='', suffix='', quote_identifiers=true) -%}
    {%- set columns = lineage.columns_of(from) -%}
    {%- set owner = relation_alias ~ '.' if relation_alias else '' -%}
    {%- set unwanted = except | map('lower') | list -%}
    {%- set items = [] -%}
    {%- set named = [] -%}
    {%- for name in columns.names if name | lower not in unwanted -%}
        {%- set alias = ' as ' ~ adapter.quote(prefix ~ name ~ suffix) if prefix or suffix else '' -%}
        {%- do items.append(owner ~ adapter.quote(name) ~ alias) -%}
        {%- do named.append(adapter.quote(name)) -%}
    {%- endfor -%}
    {%- if not columns.are_all -%}
        {%- set others = owner ~ '*' ~ (' except (' ~ (named + except | list) | join(', ') ~ ')' if named or except else '') -%}
        {%- do items.append(columns.others if prefix or suffix else others) -%}
    {%- endif -%}
    {{ items | join(', ') or '*' }}
{%- endmacro %}

{% macro union_relations(
    relations, column_override=none, include=[], exclude=[], source_column_name='_dbt_source_relation', where=none
) -%}
    {%- if column_override %}{% do lineage.depends_on('union_relations column_override', column_override) %}{% endif -%}
    {%- set wanted = include | map('lower') | list -%}
    {%- set unwanted = exclude | map('lower') | list -%}
    {%- set all = namespace(names={}, are_known=true) -%}
    {%- for relation in relations -%}
        {%- set columns = lineage.columns_of(relation) -%}
        {%- set all.are_known = all.are_known and columns.are_all -%}
        {%- for name in columns.names if name | lower not in unwanted and (not wanted or name | lower in wanted) -%}
            {%- do all.names.setdefault(name | lower, name) -%}
        {%- endfor -%}
    {%- endfor -%}
    {%- for relation in relations -%}
        {%- set own = lineage.columns_of(relation).names | map('lower') | list -%}
        {%- set items = ["'" ~ relation | replace("'", '') ~ "' as " ~ source_column_name] if source_column_name else [] -%}
        {%- if all.are_known -%}
            {%- for key, name in all.names.items() -%}
                {%- set value = 'cast(' ~ (adapter.quote(name) if key in own else 'null') ~ ' as text)' -%}
                {%- do items.append(value ~ ' as ' ~ adapter.quote(name)) -%}
            {%- endfor -%}
        {%- else -%}
            {%- do items.append(include | join(', ') or dbt_utils.star(relation, except=exclude)) -%}
        {%- endif %}
        (select {{ items | join(', ') }} from {{ relation }}{{ ' where ' ~ where if where }})
        {% if not loop.last %}union all{{ ' by name' if not all.are_known }}{% endif %}
    {%- endfor %}
{%- endmacro %}

{% macro get_filtered_columns_in_relation(from, except=[]) %}
    {% set unwanted = except | map('lower') | list %}
    {% set names = [] %}
    {% for column in adapter.get_columns_in_relation(from) if column.name | lower not in unwanted %}
        {% do names.append(column.name) %}
    {% endfor %}
    {{ return(names) }}
{% endmacro %}

{% macro generate_surrogate_key(field_list) -%}
    md5(concat(
        {%- for field in field_list -%}
            coalesce(cast({{ field }} as {{ dbt.type_string() }}), ''){{ ", '-', " if not loop.last }}
        {%- endfor -%}
    ))
{%- endmacro %}

{% macro surrogate_key(field_list) -%}
    {{ dbt_utils.generate_surrogate_key([field_list] + varargs | list if field_list is string else field_list) }}
{%- endmacro %}

{% macro date_spine(datepart, start_date, end_date) %}{{ dbt.date_spine(datepart, start_date, end_date) }}{% endmacro %}

{% macro group_by(n) -%}
    group by {{ range(1, n + 1) | join(', ') }}
{%- endmacro %}

{% macro deduplicate(relation, partition_by, order_by) -%}
    {% if target.type in ('postgres', 'duckdb') -%}
        select distinct on ({{ partition_by }}) * from {{ relation }} order by {{ partition_by }}, {{ order_by }}
    {%- else -%}
        select * from {{ relation }} qualify row_number() over (partition by {{ partition_by }} order by {{ order_by }}) = 1
    {%- endif %}
{%- endmacro %}

{% macro pivot(
    column, values, alias=true, agg='sum', cmp='=', prefix='', suffix='', then_value=1, else_value=0,
    quote_identifiers=true, distinct=false
) -%}
    {%- for value in values %}
        {%- set name = prefix ~ value ~ suffix %}
        {{ agg }}({{ 'distinct ' if distinct }}case when {{ column }} {{ cmp }} '{{ dbt.escape_single_quotes(value) }}'
            then {{ then_value }} else {{ else_value }} end)
        {%- if alias %} as {{ adapter.quote(name) if quote_identifiers else dbt_utils.slugify(name) }}{% endif %}
        {{- ',' if not loop.last }}
    {%- endfor %}
{%- endmacro %}

{% macro unpivot(
    relation=none, cast_to='varchar', exclude=none, remove=none, field_name='field_name', value_name='value',
    quote_identifiers=false
) -%}
    {%- for name in dbt_utils.get_filtered_columns_in_relation(relation, (exclude or []) + (remove or [])) %}
        select {% for kept in exclude or [] %}{{ kept }}, {% endfor %}'{{ name }}' as {{ field_name }},
            cast({{ adapter.quote(name) }} as {{ cast_to }}) as {{ value_name }}
        from {{ relation }}
        {{ 'union all' if not loop.last }}
    {%- endfor %}
{%- endmacro %}

{% macro nullcheck(cols) -%}
    {% for column in cols %}nullif({{ column.name }}, '') as {{ column.name }}{{ ', ' if not loop.last }}{% endfor %}
{%- endmacro %}

{% macro nullcheck_table(relation) -%}
    select {{ dbt_utils.nullcheck(adapter.get_columns_in_relation(relation)) }} from {{ relation }}
{%- endmacro %}

{% macro safe_add(field_list) -%}
    {% for field in field_list %}coalesce({{ field }}, 0){{ ' + ' if not loop.last }}{% endfor %}
{%- endmacro %}

{% macro safe_subtract(field_list) -%}
    {% for field in field_list %}coalesce({{ field }}, 0){{ ' - ' if not loop.last }}{% endfor %}
{%- endmacro %}

{% macro safe_divide(numerator, denominator) %}({{ numerator }}) / nullif(({{ denominator }}), 0){% endmacro %}

{% macro haversine_distance(lat1, lon1, lat2, lon2, unit='mi') -%}
    {% do lineage.depends_on('haversine_distance unit', unit) -%}
    haversine({{ lat1 }}, {{ lon1 }}, {{ lat2 }}, {{ lon2 }})
{%- endmacro %}

{% macro width_bucket(expr, min_value, max_value, num_buckets) -%}
    width_bucket({{ expr }}, {{ min_value }}, {{ max_value }}, {{ num_buckets }})
{%- endmacro %}

{% macro get_url_host(field) %}url_host({{ field }}){% endmacro %}
{% macro get_url_path(field) %}url_path({{ field }}){% endmacro %}
{% macro get_url_parameter(field, url_parameter) %}url_parameter({{ field }}, '{{ url_parameter }}'){% endmacro %}

{% macro slugify(string) %}
    {% if '{{' in string %}{{ return(string) }}{% endif %}
    {% set plain = modules.re.sub('[^a-z0-9_]+', '', modules.re.sub('[ -]+', '_', string | lower)) %}
    {{ return('_' ~ plain if plain[:1].isdigit() else plain) }}
{% endmacro %}

{% macro pretty_time(format='%H:%M:%S') %}{{ return(run_started_at.strftime(format)) }}{% endmacro %}
{% macro pretty_log_format(message) %}{{ return(message) }}{% endmacro %}
{% macro log_info(message) %}{% endmacro %}

{# These ask the warehouse. #}
{% macro get_column_values() %}{{ return(run_query('')) }}{% endmacro %}
{% macro get_single_value() %}{{ return(run_query('')) }}{% endmacro %}
{% macro get_query_results_as_dict() %}{{ return(run_query('')) }}{% endmacro %}
{% macro get_relations_by_pattern() %}{{ return(run_query('')) }}{% endmacro %}
{% macro get_relations_by_prefix() %}{{ return(run_query('')) }}{% endmacro %}
