/* What a request means: what is refused, what is text, what cannot be bounded, and how large it is. */
#include "protocol_fixture.h"

#include "json/json.h"

#include <inttypes.h>

#define X16 "xxxxxxxxxxxxxxxx"
#define X64 X16 X16 X16 X16
#define X256 X64 X64 X64 X64
#define ITEMS(items) BODY("'input':[" items "]")
#define ADDED(tool) "{'type':'tool_addition','tool':{'type':'tool_definition','definition':" tool "}}"
#define TOOL(tool) BODY("'input':'','messages':[],'tools':[" tool "]")

TEST(a_refusal_names_the_field)
{
    static const char *const cases[][3] = {
        {CHAT, "{'messages':[]}", "model"},
        {CHAT, "{'model':'','messages':[]}", "model"},
        {CHAT, "{'model':7,'messages':[]}", "model"},
        {CHAT, "{'model':'a\\u0000b','messages':[]}", "model"},
        {CHAT, "{'model':'x" X256 "','messages':[]}", "model"},
        {CHAT, "{'model':'m'}", "messages"},
        {CHAT, BODY("'messages':'secret'"), "messages"},
        {CHAT, BODY("'messages':['secret']"), "messages"},
        {CHAT, BODY("'messages':[{'content':'secret'}]"), "role"},
        {CHAT, BODY("'messages':[{'role':'user','content':{'secret':1}}]"), "content"},
        {CHAT, BODY("'messages':[{'role':'user','CONTENT':'secret'}]"), "content"},
        {CHAT, PARTS("{'type':'image_url','Type':'secret'}"), "type"},
        {CHAT, HI("'Messages':[]"), "messages"},
        {CHAT, HI("'max_to\u212Aens':9"), "max_tokens"},
        {CHAT, HI("'max_token\\u017f':9"), "max_tokens"},
        {CHAT, HI("'N_Predict':9"), "n_predict"},
        {CHAT, HI("'max_tokens':5,'max_tok\\u0065ns':40"), "max_tokens"},
        {CHAT, HI("'x':{'secret':1,'secret':2}"), ""},
        {CHAT, HI("'max_tokens':-1"), "max_tokens"},
        {CHAT, HI("'max_tokens':'5'"), "max_tokens"},
        {CHAT, HI("'max_tokens':5e1"), "max_tokens"},
        {CHAT, HI("'max_completion_tokens':5.0"), "max_completion_tokens"},
        {CHAT, HI("'n':0"), "n"},
        {CHAT, HI("'n':4294967297"), "n"},
        {CHAT, HI("'stream':'true'"), "stream"},
        {CHAT, HI("'stream_options':true"), "stream_options"},
        {CHAT, HI("'stream_options':{'Include_Usage':false}"), "include_usage"},
        {CHAT, HI("'tools':{}"), "tools"},
        {CHAT, HI("'user':'x" X256 "'"), "user"},
        {CHAT, HI("'max_tokens':0"), "max_tokens"},
        {MESSAGES, HI("'max_tokens':'0'"), "max_tokens"},
        {MESSAGES, HI("'max_tokens':-0"), "max_tokens"},
        {MESSAGES, HI("'Billing_Policy':{}"), "billing_policy"},
        {MESSAGES, PARTS("{'type':'tool_addition','tool':{'Definition':{}}}"), "definition"},
        {RESPONSES, BODY("'multi_agent':{'ENABLED':true}"), "enabled"},
        {MESSAGES, HI("'thinking':{'budget_tokens':'9'}"), "budget_tokens"},
        {RESPONSES, BODY("'previous_response_id':['r']"), "previous_response_id"},
        {RESPONSES, ITEMS("{'ID':'r'}"), "id"},
        {RESPONSES, BODY("'background':1"), "background"},
        {COMPLETIONS, BODY("'prompt':{}"), "prompt"},
        {EMBEDDINGS, "{'model':'m'}", "input"},
        {GENERATE, "{'prompt':'a','max_length':0}", "max_length"},
        {SCREEN, "{'text':null}", "text"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample sample = {0};
        if (sample_try(&sample, cases[i][0], cases[i][1])) {
            fail_msg("%s passed", cases[i][1]);
        }
        assert_int_equal(sample.refusal.code, REFUSAL_INVALID_REQUEST);
        assert_string_equal(sample.refusal.param, cases[i][2]);
        assert_non_null(strstr(sample.refusal.message, cases[i][2]));
        assert_null(strstr(sample.refusal.message, "secret"));
        sample_free(&sample);
    }
}

/* Each segment, then its message's index, and u in a user turn, n in the newest, f if it is fixed. */
static struct text describe_segments(struct sample *sample)
{
    for (size_t i = 0; i < sample->request.segment_count; i++) {
        const struct text_segment *segment = &sample->request.segments[i];
        buffer_format(&sample->out, "%s%.*s:%.*d%s%s%s", i > 0 ? " " : "", TEXT_ARGS(segment->text),
                      segment->message >= 0, segment->message >= 0 ? segment->message : 0,
                      segment->user_turn ? "u" : "", segment->newest ? "n" : "", segment->fixed ? "f" : "");
    }
    return buffer_text(&sample->out);
}

TEST(every_string_is_text_but_for_known_places)
{
    static const char *const cases[][3] = {
        {CHAT, HI("'user':'p','metadata':{'a':'b'},'service_tier':'flex','reasoning_effort':'low','top_k':4"),
         "hi:0un"},
        {CHAT, HI("'documents':[{'a':'b'}],'reasoning_effort':'x" X64 "'"), "hi:0un a: b: x" X64 ":"},
        {CHAT, BODY("'messages':[{'role':'x" X64 "','content':'a','b':'c'}]"), "x" X64 ":0u a:0un b:0u c:0u"},
        {CHAT,
         BODY("'messages':[{'role':'user','content':'a'},{'role':'assistant','content':'b'},"
              "{'role':'user','content':'c'},{'role':'system','content':'d'},{'role':'user','content':'e'}]"),
         "a:0u b:1 c:2un d:3 e:4un"},
        {CHAT,
         BODY("'messages':[{'role':'assistant','tool_calls':[{'id':'t','type':'function','function':{'name':'f',"
              "'arguments':'{}'},'extra_content':{'google':{'thought_signature':'QQ'}}}]},"
              "{'role':'tool','tool_call_id':'t','content':'r'}]"),
         "t:0 f:0 {}:0 t:1u r:1u"},
        {CHAT, HI("'tools':[{'type':'function','function':{'name':'f','parameters':{'k':{'type':'v'}}}}]"),
         "hi:0un f: k: type: v:"},
        {CHAT, PARTS("{'type':'image_url','image_url':{'url':'data:image/png;base64,QQ'}}"), ""},
        {CHAT, PARTS("{'type':'text','text':'a','image_url':{'url':'b'}}"), "a:0un b:0un"},
        {CHAT, PARTS("{'type':'image_url','text':'a','image_url':{'url':'b c','x':'d'}}"), "a:0un b c:0un x:0un d:0un"},
        {MESSAGES, PARTS("{'type':'document','source':{'type':'text','data':'a'}}"), "a:0un"},
        {MESSAGES, PARTS("{'type':'search_result','source':{'type':'base64','data':'a'}}"), "a:0un"},
        {MESSAGES, PARTS("{'type':'thinking','thinking':'a','signature':'b'}"), "a:0un signature:0un b:0un"},
        {MESSAGES,
         BODY("'system':[{'type':'text','text':'s','cache_control':{'type':'ephemeral'}}],'messages':["
              "{'role':'assistant','content':[{'type':'thinking','thinking':'a','signature':'QQ'},"
              "{'type':'redacted_thinking','data':'QQ'},{'type':'thinking','thinking':'b','signature':''},"
              "{'type':'tool_use','input':{'type':'image','source':{'data':'c'}}}]},"
              "{'role':'user','content':[{'type':'tool_result','content':[{'type':'text','text':'d'},"
              "{'type':'image','source':{'type':'base64','data':'QQ'}}]},{'type':'text','text':'e'}]}]"),
         "s: a:0f b:0 :0 type:0 image:0 source:0 data:0 c:0 d:1u e:1un"},
        {COUNT_TOKENS, HI("'thinking':{'type':'adaptive'}"), "hi:0u"},
        {RESPONSES, BODY("'instructions':'a','input':'b','previous_response_id':'r'"), "a: b:un"},
        {RESPONSES, ITEMS("{'role':'user','content':'a'},{'id':'r'},{'id':'i','role':'user','content':'b'}"),
         "a:0u b:2un"},
        {RESPONSES,
         ITEMS("{'type':'reasoning','id':'r','summary':[{'type':'summary_text','text':'a'}],'encrypted_content':'QQ'},"
               "{'type':'function_call_output','encrypted_content':'b','output':[{'type':'input_image',"
               "'image_url':'data:image/png;base64,QQ'},{'type':'input_text','text':'c'}]}"),
         "a:0 b:1u c:1u"},
        {COMPLETIONS, BODY("'prompt':['a','b'],'suffix':'c'"), "a:0un b:1un c:un"},
        {EMBEDDINGS, BODY("'input':'a','encoding_format':'base64'"), "a:u"},
        {GENERATE, "{'x':{'y':'z'},'prompt':'a'}", "a:un"},
        {SCREEN, "{'text':'','x':'y'}", ":un"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample sample = {0};
        sample_read(&sample, cases[i][0], cases[i][1]);
        assert_text_equal(describe_segments(&sample), cases[i][2]);
        sample_free(&sample);
    }
}

static void describe_number(struct buffer *out, const char *name, int64_t number, int64_t usual)
{
    if (number != usual) {
        buffer_format(out, "%s=%" PRId64 " ", name, number);
    }
}

/* All that makes a request dearer than its text. */
static struct text describe_cost(const struct request *request, struct buffer *out)
{
    for (enum unbounded_kind kind = 0; kind < UNBOUNDED_KINDS; kind++) {
        if (request->unbounded[kind]) {
            buffer_format(out, "%s=%s ", request_kind_name(kind), request->unbounded[kind]);
        }
    }
    if (request->never_bounded) {
        buffer_format(out, "never=%s ", request->never_bounded);
    }
    if (request->chooses_payer) {
        buffer_format(out, "payer=%s ", request->chooses_payer);
    }
    if (request->tool_model.data) {
        buffer_format(out, "runs=%.*s ", TEXT_ARGS(request->tool_model));
    }
    for (size_t i = 0; i < request->reference_count; i++) {
        buffer_format(out, "refers=%.*s ", TEXT_ARGS(request->references[i]));
    }
    describe_number(out, "asked", request->asked_output, REQUEST_UNASKED);
    describe_number(out, "choices", request->choices, 1);
    describe_number(out, "images", request->images, 0);
    describe_number(out, "files", request->files, 0);
    describe_number(out, "searches", request->hosted.searches, 0);
    describe_number(out, "long_cache", request->long_cache, 0);
    describe_number(out, "compacts", request->compacts, 0);
    describe_number(out, "background", request->background, 0);
    return text_trim(buffer_text(out));
}

static const char *const costs[][3] = {
    {CHAT, HI("'n':1,'max_tokens':null,'service_tier':'auto','modalities':['text'],'models':[]"), ""},
    {CHAT, HI("'max_tokens':40,'max_completion_tokens':5"), "asked=5"},
    {CHAT, HI("'max_tokens':99999999999999999999999"), "asked=2147483647"},
    {CHAT, HI("'n':3"), "many_choices=n choices=3"},
    {CHAT, HI("'n_cmpl':3"), "never=n_cmpl"},
    {CHAT, HI("'models':['dear']"), "never=models"},
    {CHAT, HI("'max_output_tokens':9"), "never=max_output_tokens"},
    {CHAT, HI("'extra_body':{'max_tokens':9}"), "never=extra_body"},
    {CHAT, HI("'extra_body':{'google':{}}"), ""},
    {CHAT, HI("'service_tier':'priority'"), "price_options=service_tier"},
    {CHAT, HI("'modalities':['text','audio']"), "price_options=modalities"},
    {CHAT, PARTS("{'type':'document','source':{'type':'base64','data':'AAAA'}}"), "files=1"},
    {CHAT, PARTS("{'type':'document','source':{'type':'url','url':'https://a.example/b'}}"), "remote_files=url"},
    {CHAT, PARTS("{'type':'document','source':{'type':'text','data':'words'}}"), ""},
    {CHAT, PARTS("{'type':'input_file','file_data':'AAAA'}"), "files=1"},
    {CHAT, PARTS("{'type':'file','file_data':'AAAA'}"), "files=1"},
    {CHAT, HI("'web_search_options':{}"), "hosted_tools=web_search_options searches=1"},
    {CHAT, HI("'plugins':[{'id':'web'}]"), "hosted_tools=plugins searches=1"},
    {CHAT, TOOL("{'type':'function'},{'type':'custom'},{'function':{}}"), ""},
    {CHAT, TOOL("{'google_search':{}}"), "hosted_tools=tools"},
    {CHAT, BODY("'messages':[{'role':'assistant','audio':{'id':'a'}}]"), "provider_state=audio.id"},
    {CHAT, PARTS("{'type':'image_url','image_url':{'url':'https://a/b'}},{'image_url':'https://a/c'}"), "images=2"},
    {CHAT, PARTS("{'type':'image_url','image_url':{'url':'data:video/mp4;base64,QQ'}}"), "files=1"},
    {CHAT, PARTS("{'type':'input_audio','input_audio':{'data':'QQ'}},{'type':'file','file':{'file_data':'QQ'}}"),
     "files=2"},
    {CHAT, PARTS("{'type':'file','file':{'file_id':'f'}}"), "remote_files=file_id"},
    {CHAT, PARTS("{'type':'file','file':{'file_data':'https://a/b'}}"), "remote_files=file_data"},
    {COMPLETIONS, BODY("'prompt':[1,2,3]"), "token_ids=prompt"},
    {COMPLETIONS, BODY("'prompt':['a',[1]],'n':2,'best_of':3"), "many_choices=prompt token_ids=prompt choices=6"},
    {COMPLETIONS, BODY("'prompt':'a','max_completion_tokens':9"), "never=max_completion_tokens"},
    {EMBEDDINGS, BODY("'input':[[1],[2]]"), ""},
    {MESSAGES, TOOL("{'name':'f'},{'type':'bash_20250124'},{'type':'text_editor_20250728'},{'type':'memory_1'}"), ""},
    {MESSAGES, TOOL("{'type':'web_search_20250305','name':'s'}"), "hosted_tools=tools searches=1"},
    {MESSAGES, TOOL("{'type':'bash_code_execution_1','name':'s'}"), "hosted_tools=tools"},
    {MESSAGES, HI("'mcp_servers':[{}],'container':'c','speed':'fast','fallbacks':[{}]"),
     "hosted_tools=mcp_servers provider_state=container price_options=speed never=fallbacks"},
    {MESSAGES, PARTS("{'type':'text','text':'a','cache_control':{'ttl':'5m'}}"), ""},
    {MESSAGES, TOOL("{'name':'f','cache_control':{'ttl':'1h'}}"), "long_cache=1"},
    {MESSAGES, PARTS("{'type':'image','source':{'type':'url','url':'https://a/b'}}"), "images=1"},
    {MESSAGES, PARTS("{'type':'container_upload','file_id':'f'}"), "remote_files=file_id"},
    {MESSAGES, PARTS("{'type':'tool_result','content':[{'type':'document','source':{'type':'url','url':'a'}}]}"),
     "remote_files=url"},
    {RESPONSES,
     TOOL("{'type':'local_shell'},{'type':'apply_patch'},{'type':'computer'},{'type':'shell'},"
          "{'type':'tool_search','execution':'client'},{'type':'namespace','tools':[{'type':'custom'}]}"),
     ""},
    {RESPONSES, TOOL("{'type':'code_interpreter','container':{'type':'auto','file_ids':[]}}"), "hosted_tools=tools"},
    {RESPONSES, TOOL("{'type':'code_interpreter','container':'c'}"), "hosted_tools=tools provider_state=tools"},
    {RESPONSES, TOOL("{'type':'shell','environment':{'container_id':'c'}}"), "hosted_tools=tools provider_state=tools"},
    {RESPONSES, TOOL("{'container':{'file_ids':['f']}}"), "hosted_tools=tools remote_files=tools"},
    {RESPONSES, TOOL("{'environment':{'file_ids':['f']}}"), "hosted_tools=tools remote_files=tools"},
    {RESPONSES, TOOL("{'input_image_mask':{'file_id':'f'}}"), "hosted_tools=tools remote_files=tools"},
    {RESPONSES, TOOL("{'type':'tool_search'}"), "hosted_tools=tools"},
    {RESPONSES, TOOL("{'type':'shell','environment':{'type':'container_auto'}}"), "hosted_tools=tools"},
    {RESPONSES, ITEMS("{'type':'additional_tools','tools':[{'type':'namespace','tools':[{'type':'web_search'}]}]}"),
     "hosted_tools=tools searches=1"},
    {RESPONSES, BODY("'conversation':'c','background':false"), "provider_state=conversation"},
    {RESPONSES, BODY("'background':true"), "provider_state=background background=1"},
    {RESPONSES, BODY("'prompt':{'id':'p','variables':{'v':{'type':'input_file','file_id':'f'}}}"),
     "remote_files=file_id provider_state=prompt"},
    {RESPONSES, BODY("'reasoning':{'mode':'pro'},'max_tokens':9"), "price_options=mode never=max_tokens"},
    {RESPONSES, BODY("'prompt_cache_options':{'ttl':'12h'}"), "long_cache=1"},
    {RESPONSES, ITEMS("{'type':'computer_call_output','output':{'type':'computer_screenshot','image_url':'a:b'}}"),
     "images=1"},
    {RESPONSES,
     BODY("'previous_response_id':'p','input':[{'type':'item_reference','id':'a'},{'id':'b','x':1},"
          "{'type':'reasoning','id':'c','summary':[]},{'type':'reasoning','id':'own','encrypted_content':'QQ'},"
          "{'type':'message','id':'d'},{'type':'function_call','id':'own','name':'f'}]"),
     "refers=a refers=b refers=c refers=d refers=p"},
    {RESPONSES, ITEMS("{'type':'mcp_list_tools','tools':[{'name':'f'}]}"), ""},
    {RESPONSES, ITEMS("{'type':'tool_search_output','tools':[{'type':'mcp'}]}"), "hosted_tools=tools"},
    {RESPONSES, TOOL("{'type':'image_generation','model':'painter'}"), "hosted_tools=tools"},
    {RESPONSES, TOOL("{'type':'openrouter:subagent'}"), "never=tools"},
    {RESPONSES, BODY("'multi_agent':{'enabled':true}"), "hosted_tools=multi_agent"},
    {RESPONSES, BODY("'multi_agent':{'enabled':false}"), ""},
    {RESPONSES, BODY("'plugins':[{'id':'web'}]"), "hosted_tools=plugins searches=1"},
    {RESPONSES, BODY("'plugins':[{'id':'response-healing'}]"), ""},
    {RESPONSES, BODY("'plugins':[{'id':'response-healing'},{'id':'file-parser'}]"), "hosted_tools=plugins"},
    {RESPONSES, BODY("'context_management':[{'type':'compaction'}]"), "compacts=1"},
    {MESSAGES, HI("'context_management':{'edits':[{'type':'compact_20260112'}]}"), "compacts=1"},
    {MESSAGES, HI("'context_management':{'edits':[{'type':'clear_thinking_20251015'}]}"), ""},
    {MESSAGES, HI("'max_tokens':0,'resumption':{'type':'disabled'},'billing_policy':{'bill_to':'self'}"), "asked=0"},
    {MESSAGES, HI("'resumption':{'type':'enabled'}"), "provider_state=resumption"},
    {MESSAGES, HI("'billing_policy':{'bill_to':'user_profile'}"), "payer=billing_policy"},
    {MESSAGES, HI("'billing_policy':{'bill_to':'partner'}"), "payer=billing_policy"},
    {MESSAGES, TOOL("{'type':'wait_20261101'},{'type':'wait_20270101'}"), ""},
    {MESSAGES, TOOL("'web_search'"), "hosted_tools=tools"},
    {MESSAGES, PARTS(ADDED("{'name':'f'}") "," ADDED("{'type':'bash_20250124'}")), ""},
    {MESSAGES, PARTS(ADDED("{'name':'f','cache_control':{'ttl':'1h'}}")), "long_cache=1"},
    {MESSAGES, PARTS(ADDED("{'type':'web_search_20990101'}")), "hosted_tools=tool_addition searches=1"},
    {MESSAGES, PARTS("{'type':'compaction','tool_changes':[" ADDED("{'type':'mcp_toolset'}") "]}"),
     "hosted_tools=tool_addition"},
    {MESSAGES, PARTS("{'type':'tool_result','content':[" ADDED("{'type':'next'}") "]}"), "hosted_tools=tool_addition"},
    {MESSAGES, HI("'system':[" ADDED("{'type':'advisor_20260301','model':'a'}") "]"),
     "hosted_tools=tool_addition runs=a"},
    {MESSAGES, TOOL("{'type':'advisor_20990101','model':'a','caching':{'ttl':'1h'}}"),
     "hosted_tools=tools runs=a long_cache=1"},
    {MESSAGES, TOOL("{'type':'advisor_1','model':'a'},{'type':'advisor_2','model':'b'}"),
     "hosted_tools=tools never=tools runs=a"},
    {MESSAGES, TOOL("{'type':'advisor_1','model':'a\\u0000b'}"), "hosted_tools=tools never=tools"},
    {CHAT, PARTS(ADDED("{'type':'web_fetch_20250910'}")), "hosted_tools=tool_addition"},
    {CHAT, BODY("'messages':[{'role':'system','tools':[{'type':'builtin_function'}]}]"),
     "hosted_tools=tools searches=1"},
    {CHAT, TOOL("{'type':'function','google_search':{}}"), "hosted_tools=tools"},
    {CHAT, HI("'service_tier':'on_demand','provider':{'sort':'price'},'Temperature':1"), ""},
    {CHAT, HI("'service_tier':'next'"), "price_options=service_tier"},
    {CHAT, HI("'extra_body':{'web_search_options':{}}"), "hosted_tools=extra_body searches=1"},
    {CHAT, HI("'extra_body':{'extra_body':{'n':2}}"), "never=extra_body"},
    {CHAT, HI("'extra_body':{'google':{'cached_content':'c'}}"), "provider_state=extra_body"},
    {CHAT, HI("'compound_custom':{'models':{'answering_model':'a'}}"), "never=compound_custom"},
    {CHAT, HI("'compound_custom':{'tools':{'enabled_tools':[]}}"), ""},
    {CHAT, HI("'compound_custom':{'tools':{'enabled_tools':['visit_website']}}"), "hosted_tools=compound_custom"},
    {CHAT, HI("'compound_custom':{'tools':{'enabled_tools':['web_search']}}"),
     "hosted_tools=compound_custom searches=1"},
    {EMBEDDINGS, BODY("'input':'a','max_tokens':9"), ""},
    {GENERATE, "{'prompt':'a','n':5}", "asked=512"},
};

TEST(what_raises_the_cost_is_found)
{
    for (size_t i = 0; i < COUNT_OF(costs); i++) {
        struct sample sample = {0};
        struct text found = describe_cost(sample_read(&sample, costs[i][0], costs[i][1]), &sample.out);
        if (!text_is(found, costs[i][2])) {
            fail_msg("%s\ngave %.*s", costs[i][1], TEXT_ARGS(found));
        }
        sample_free(&sample);
    }
}

TEST(what_the_tables_lack_is_noted_once)
{
    static const char *const cases[][3] = {
        {CHAT, HI("'seed':1,'next':null,'tools':[{'function':{'parameters':{'any':1}}}]"), ""},
        {CHAT, HI("'next':false,'Seed':1,'reasoning':{'next':1},'speed':'next'"),
         "next Seed reasoning.next speed=next"},
        {CHAT, PARTS("{'type':'a','b':1},{'type':'a','b':{'c':1}}"), "content=a content.b"},
        {CHAT, HI("'a':1,'b':1,'c':1,'d':1,'e':1,'f':1,'g':1,'h':1,'i':1"), "a b c d e f g h"},
        {MESSAGES, HI("'tools':[{'type':'bash_20990101'}],'response_format':{'type':'a'}"),
         "tools=bash_20990101 response_format=a"},
        {MESSAGES, PARTS(ADDED("{'name':'f','next':1}")), "definition.next"},
        {RESPONSES, ITEMS("{'type':'next_call','id':'i','name':'f'}"), "input=next_call"},
        {COMPLETIONS, BODY("'prompt':'a','messages':[]"), "messages"},
        {EMBEDDINGS, BODY("'input':'a','dimensions':4,'next':1"), "next"},
        {GENERATE, "{'prompt':'a','never_sent':1}", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample sample = {0};
        const struct request *request = sample_read(&sample, cases[i][0], cases[i][1]);
        for (size_t n = 0; n < request->unknown_count; n++) {
            struct unknown_field field = request->unknown[n];
            if (field.place) {
                buffer_format(&sample.out, "%s%c", field.place, field.is_value ? '=' : '.');
            }
            buffer_format(&sample.out, "%.*s ", TEXT_ARGS(field.name));
        }
        assert_text_equal(text_trim(buffer_text(&sample.out)), cases[i][2]);
        sample_free(&sample);
    }
}

TEST(a_field_is_found_at_the_greatest_depth)
{
    struct buffer body = {0};
    buffer_add_string(&body, "{'model':'m'");
    for (int depth = 1; depth < JSON_MOST_DEPTH; depth++) {
        buffer_add_string(&body, ",'options':{'seed':1");
    }
    buffer_add_string(&body, ",'n':2");
    for (int depth = 0; depth < JSON_MOST_DEPTH; depth++) {
        buffer_add_string(&body, "}");
    }
    struct sample sample = {0};
    assert_string_equal(sample_read(&sample, RESPONSES, buffer_string(&body))->never_bounded, "options");
    sample_free(&sample);
    buffer_free(&body);
}

static bool try_references(struct sample *sample, int items, const char *more)
{
    buffer_format(&sample->out, "{'model':'m',%s'input':[", more);
    for (int i = 0; i < items; i++) {
        buffer_format(&sample->out, i % 2 ? "{'id':'%d'}," : "{'type':'reasoning','id':'%d'},", i);
    }
    buffer_add_string(&sample->out, "{'role':'user','id':'whole','content':'hi'}]}");
    return sample_try(sample, RESPONSES, buffer_string(&sample->out));
}

TEST(references_have_an_exact_limit)
{
    static const struct {
        int items;
        const char *more;
        bool allowed;
    } cases[] = {{4096, "", true}, {4097, "", false}, {4096, "'previous_response_id':'p',", false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample sample = {0};
        assert_int_equal(try_references(&sample, cases[i].items, cases[i].more), cases[i].allowed);
        assert_int_equal(sample.request.reference_count, 4096);
        assert_int_equal(sample.refusal.code, cases[i].allowed ? REFUSAL_NONE : REFUSAL_INVALID_REQUEST);
        assert_true(cases[i].allowed || strstr(sample.refusal.message, "more than 4,096"));
        sample_free(&sample);
    }
}

TEST(the_person_is_named_even_in_a_refused_body)
{
    static const char *const cases[][2] = {
        {HI("'user':'b','safety_identifier':'a'"), "a"},
        {HI("'user':'','metadata':{'user_id':'c'}"), "c"},
        {HI("'user':42"), "42"},
        {HI("'metadata':{'user_id':'{\\'device_id\\':\\'d\\',\\'session_id\\':\\'" X256 "\\'}'}"), "d"},
        {HI("'metadata':{'user_id':'{odd'}"), "{odd"},
        {"{'max_tokens':-1,'user':'e'}", "e"},
        {HI("'user':'a\\u0000'"), ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample sample = {0};
        sample_try(&sample, CHAT, cases[i][0]);
        assert_text_equal(sample.request.end_user, cases[i][1]);
        sample_free(&sample);
    }
}

TEST(a_request_is_measured)
{
    static const struct {
        const char *route, *body;
        struct request_size size;
    } cases[] = {
        {CHAT, BODY("'messages':[{'role':'user','content':'" X256 "'}]"), {64, 42, 311, 256, 256, true}},
        {COMPLETIONS, "\xEF\xBB\xBF { 'model' : 'm',\n'prompt':'a \\u00e9中' } ", {3, 1, 36, 4, 4, true}},
        {COMPLETIONS, BODY("'prompt':[1,2,3]"), {3, 3, 30, 3, 0, true}},
        {CHAT, PARTS("{'type':'image_url','image_url':'data:image/" X64 "'}"), {0, 0, 90, 75, 0, true}},
        {MESSAGES, PARTS("{'type':'tool_result','content':'abcde'}"), {2, 0, 95, 5, 0, false}},
        {RESPONSES, ITEMS("{'role':'user','content':'a'},{'id':'rs'}"), {1, 0, 65, 3, 0, false}},
        {EMBEDDINGS, BODY("'input':['one','two']"), {2, 0, 35, 6, 0, false}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample sample = {0};
        struct request_size size = request_measure(sample_read(&sample, cases[i].route, cases[i].body));
        assert_int_equal(size.text_tokens, cases[i].size.text_tokens);
        assert_int_equal(size.least_tokens, cases[i].size.least_tokens);
        assert_int_equal(size.dense_bytes, cases[i].size.dense_bytes);
        assert_int_equal(size.prompt_chars, cases[i].size.prompt_chars);
        assert_int_equal(size.newest_chars, cases[i].size.newest_chars);
        assert_int_equal(size.has_newest, cases[i].size.has_newest);
        sample_free(&sample);
    }
}

TEST(the_fingerprint_is_of_the_prompt_alone)
{
    static const struct {
        const char *route, *first, *second;
        bool same;
    } cases[] = {
        {CHAT, HI("'seed':1,'user':'a'"), HI("'seed':2,'prompt_cache_key':'b','stream':true,'stop':['c']"), true},
        {COMPLETIONS, BODY("'prompt':'é'"), "{ 'prompt': '\\u00e9', 'model': 'other' }", true},
        {COMPLETIONS, BODY("'prompt':['ab','c']"), BODY("'prompt':['a','bc']"), false},
        {COMPLETIONS, BODY("'prompt':[1,2]"), BODY("'prompt':[1,3]"), false},
        {CHAT, PARTS("{'type':'image_url','image_url':'a'}"), PARTS("{'type':'image_url','image_url':'b'}"), false},
        {RESPONSES, BODY("'input':'go','previous_response_id':'a'"), BODY("'input':'go','previous_response_id':'b'"),
         false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample sample = {0};
        uint64_t first = request_fingerprint(sample_read(&sample, cases[i].route, cases[i].first));
        uint64_t second = request_fingerprint(sample_read(&sample, cases[i].route, cases[i].second));
        assert_int_equal(first == second, cases[i].same);
        sample_free(&sample);
    }
}

TEST(plain_segments_are_not_copied)
{
    struct sample sample = {0};
    struct text body = TEXT("{\"text\":\"plain\"}");
    assert_true(request_read(&sample.request, api_find(TEXT(SCREEN)), body, &sample.arena, &sample.refusal));
    assert_ptr_equal(sample.request.segments[0].text.data, body.data + strlen("{\"text\":\""));
    assert_null(api_find(TEXT("/v1/chat")));
    sample_free(&sample);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refusal_names_the_field),
        cmocka_unit_test(every_string_is_text_but_for_known_places),
        cmocka_unit_test(what_raises_the_cost_is_found),
        cmocka_unit_test(what_the_tables_lack_is_noted_once),
        cmocka_unit_test(a_field_is_found_at_the_greatest_depth),
        cmocka_unit_test(references_have_an_exact_limit),
        cmocka_unit_test(the_person_is_named_even_in_a_refused_body),
        cmocka_unit_test(a_request_is_measured),
        cmocka_unit_test(the_fingerprint_is_of_the_prompt_alone),
        cmocka_unit_test(plain_segments_are_not_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
