#include "engine/api/handles.h"
#include "format/base/memory.h"

const char *tbl_version(void)
{
    return TBL_VERSION;
}

int tbl_exit_code(tbl_status outcome)
{
    switch (outcome) {
    case TBL_OK:
        return 0;
    case TBL_USAGE:
    case TBL_EXISTS:
        return 2;
    case TBL_DATA:
        return 3;
    case TBL_CONFLICT:
        return 4;
    case TBL_COMMIT_UNKNOWN:
        return 6;
    case TBL_CANCELLED:
        return 130;
    default:
        return 5;
    }
}

const char *tbl_result_json(const tbl_result *result)
{
    return result->json.data;
}

const char *tbl_result_summary(const tbl_result *result)
{
    return result->report.summary.data;
}

bool tbl_result_get(const tbl_result *result, const char *name, int64_t *out)
{
    return report_json_find(buffer_view(&result->json), name, out);
}

bool tbl_result_passed(const tbl_result *result)
{
    return !result->report.check_failed;
}

void tbl_result_free(tbl_result *result)
{
    if (!result)
        return;
    report_release(&result->report);
    buffer_release(&result->json);
    mem_free(result);
}
