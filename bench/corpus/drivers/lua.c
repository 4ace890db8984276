#include "common.h"
#include "lua.h"
#include "lauxlib.h"
#include "lualib.h"
static const char script[] =
    "local function fib(n) if n<2 then return n end return fib(n-1)+fib(n-2) end emit(fib(30))\n"
    "local function tree(d) if d==0 then return {} end return {tree(d-1),tree(d-1)} end\n"
    "local function count(t) if t[1] then return 1+count(t[1])+count(t[2]) end return 1 end\n"
    "for i=1,12 do emit(count(tree(13))) end\n"
    "local x,a=1,{} for i=1,80000 do x=(x*1103515245+12345)%2147483648 a[i]=x end\n"
    "table.sort(a,function(p,q) return p<q end) emit(a[1]+a[40000])\n"
    "local w={} for i=1,50000 do w[i]=string.format('w%x',a[i]%5000) end\n"
    "local s,h=table.concat(w,' '),{} for k in s:gmatch('%w+') do h[k]=(h[k] or 0)+1 end\n"
    "local n=0 for k,v in pairs(h) do n=n+#k*v end emit(n) emit(#s:gsub('a','xyz'))\n"
    "local m=0 for py=0,149 do for px=0,149 do local cr,ci,zr,zi,i=px/75-1.5,py/75-1,0.0,0.0,0\n"
    " while i<100 and zr*zr+zi*zi<4 do zr,zi,i=zr*zr-zi*zi+cr,2*zr*zi+ci,i+1 end m=m+i end end "
    "emit(m)\n"
    "local V={} V.__index=V function V:add(o) return setmetatable({x=self.x+o.x,y=self.y~o.x},V) "
    "end\n"
    "local v=setmetatable({x=1,y=2},V) local d=setmetatable({x=3,y=4},V) for i=1,400000 do "
    "v=v:add(d) end emit(v.x+v.y)\n";

static int emit(lua_State *L) {
    sum_u64(luaL_checkinteger(L, 1));
    return 0;
}

int main(void) {
    lua_State *L = luaL_newstate();
    luaL_requiref(L, "_G", luaopen_base, 1);
    luaL_requiref(L, "string", luaopen_string, 1);
    luaL_requiref(L, "table", luaopen_table, 1);
    luaL_requiref(L, "utf8", luaopen_utf8, 1);
    lua_register(L, "emit", emit);
    if (luaL_dostring(L, script)) {
        puts(lua_tostring(L, -1));
        return 1;
    }
    lua_close(L);
    return done("lua");
}
